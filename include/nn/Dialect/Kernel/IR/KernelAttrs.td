// What a module is compiled for, and how each kernel runs there.

#ifndef NN_DIALECT_KERNEL_IR_KERNELATTRS_TD
#define NN_DIALECT_KERNEL_IR_KERNELATTRS_TD

include "mlir/IR/EnumAttr.td"
include "nn/Dialect/Kernel/IR/KernelBase.td"

class Kernel_Attr<string name, string keyword> : AttrDef<Kernel_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Kernel_Count<string text> : AttrParameter<"int64_t", text>;
class Kernel_Flag<string text> : DefaultValuedParameter<"bool", "false", text>;

class Kernel_Enum<string name, string text, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, text, cases> {
  let cppNamespace = "::mlir::nn::kernel";
}

def Kernel_BaseKind : Kernel_Enum<"BaseKind", "where a buffer comes from", [
    I32EnumAttrCase<"Input", 0, "input">, I32EnumAttrCase<"Output", 1, "output">,
    I32EnumAttrCase<"Workspace", 2, "workspace">,
    I32EnumAttrCase<"Weights", 3, "weights">,
    I32EnumAttrCase<"Context", 4, "context">,
    I32EnumAttrCase<"Packed", 5, "packed">]>;

def Kernel_HostKind : Kernel_Enum<"HostKind", "what the runtime calls it for", [
    I32EnumAttrCase<"Shapes", 0, "shapes">, I32EnumAttrCase<"Run", 1, "run">]>;

//===----------------------------------------------------------------------===//
// Targets
//===----------------------------------------------------------------------===//

// An enum of nn/Target/Target.h, as a keyword.
class Kernel_Keyword<string type, string text> : AttrParameter<type, text> {
  let parser = "parseKeyword<" # type # ">($_parser)";
  let printer = "$_printer << getKeyword($_self)";
}

def Kernel_CpuAttr : Kernel_Attr<"Cpu", "cpu"> {
  let summary = "a processor, as its kernel generators see it";
  let parameters = (ins
    Kernel_Keyword<"::mlir::nn::Architecture", "`x86`, `aarch64` or `wasm32`">:$architecture,
    Kernel_Count<"the bytes of a vector register">:$vector_bytes,
    Kernel_Count<"how many vector registers there are">:$registers,
    Kernel_Count<"the rows of its best register tile">:$tile_rows,
    Kernel_Count<"the vectors of each such row">:$tile_vectors,
    Kernel_Count<"the cache that a core has to itself">:$l2_bytes,
    Kernel_Keyword<"::mlir::nn::IntegerDot", "how it multiplies bytes: `none`, `pairs`, `unsigned_quads`, `signed_quads` or `signed_blocks`">:$integer_dot,
    Kernel_Flag<"a multiply can take one lane of a register">:$by_lane,
    Kernel_Flag<"it has a prefetch instruction">:$prefetches,
    Kernel_Flag<"one instruction converts f16 to f32">:$converts_halves,
    Kernel_Flag<"it adds products of bf16 to f32">:$multiplies_bfloats,
    Kernel_Flag<"it adds products of f16 to f32">:$multiplies_halves,
    Kernel_Flag<"it has AMX">:$matrix_unit);
  let extraClassDeclaration = [{
    /// How many elements of a type fill a vector register.
    int64_t getLanes(::mlir::Type element) const;
    /// How many products of bytes along the depth one instruction adds up.
    int64_t getDotGroup() const;
    /// The same for bf16.
    int64_t getBFloatGroup() const;
    /// The same for signed bytes by unsigned weights of `bits`.
    int64_t getBlockGroup(int64_t bits) const;
    /// Whether its dot product of bytes is pmaddubsw, which sums in 16 bits.
    bool hasShortSums() const {
      return getArchitecture() == Architecture::X86 &&
             getIntegerDot() == IntegerDot::Pairs;
    }
  }];
}

def Kernel_MatrixAttr : Kernel_Attr<"Matrix", "matrix"> {
  let summary = "a cooperative matrix product that some GPUs have";
  let parameters = (ins
    AttrParameter<"::mlir::Type", "`f16`, with sums of f32, or `i8`, with sums of i32">:$operand,
    Kernel_Count<"those of the result">:$rows,
    Kernel_Count<"those of the result">:$columns,
    Kernel_Count<"the terms of each sum">:$depth,
    Kernel_Count<"the invocations that share it">:$subgroup);
}

def Kernel_GpuAttr : Kernel_Attr<"Gpu", "gpu"> {
  let summary = "the GPUs that an artifact has kernels for";
  let parameters = (ins
    Kernel_Count<"the invocations that every device allows in a workgroup">:$invocations,
    Kernel_Count<"the rows of sums that an invocation has registers for">:$tile_rows,
    Kernel_Count<"the most invocations side by side in a tile">:$tile_across,
    Kernel_Count<"how much of a summed axis workgroup memory stages">:$tile_depth,
    Kernel_Count<"fewer workgroups than this leave cores idle">:$few_groups,
    DefaultValuedParameter<"int64_t", "0", "the most invocations of a variant that only some devices run">:$large_invocations,
    OptionalParameter<"::mlir::ArrayAttr", "the `#nnk.matrix` shapes that get a variant">:$matrices);
  let extraClassDeclaration = [{
    /// The columns of a tile that each invocation has.
    static constexpr int64_t kLanes = 4;
    /// What every device allows in a workgroup.
    static constexpr int64_t kPortableInvocations = 128, kPortableSharedBytes = 16384;
  }];
}

def Kernel_TargetAttr : Kernel_Attr<"Target", "target"> {
  let summary = "what a module is compiled for";
  let description = [{
    `--nnk-set-target` puts it on the module as `nnk.target`. No other pass has
    a target option.
  }];
  let parameters = (ins
    StringRefParameter<"as for `nn-compile --target`">:$name,
    StringRefParameter<"as for `nn-compile --cpu`", "\"\"">:$processor,
    AttrParameter<"::mlir::Attribute", "the `#nnk.cpu` or `#nnk.gpu` that runs the kernels">:$unit,
    StringRefParameter<"`bf16` or `f16`, if products may round their operands to it", "\"\"">:$precision);
  let builders = [AttrBuilder<(ins "const ::mlir::nn::Target &":$target,
                                   "::llvm::StringRef":$processor)>];
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kName = "nnk.target";

    /// The target of `module`. Null, after an error, if it has none.
    static TargetAttr require(::mlir::Operation *module);
    /// The same, if the pass that asks needs one kind of unit.
    static CpuAttr requireCpu(::mlir::Operation *module);
    static GpuAttr requireGpu(::mlir::Operation *module);

    /// Null if the unit is of the other kind.
    CpuAttr getCpu() const { return ::llvm::dyn_cast<CpuAttr>(getUnit()); }
    GpuAttr getGpu() const { return ::llvm::dyn_cast<GpuAttr>(getUnit()); }
    bool isWebGpu() const { return namesWebGpu(getName()); }
    /// Whether wasm32 must be able to run the GPU's contractions, on their weights.
    bool hasWasmFallback() const { return getName() == "webgpu,wasm32"; }
    TargetAttr withPrecision(::llvm::StringRef precision) const {
      return get(getContext(), getName(), getProcessor(), getUnit(), precision);
    }
    /// The type to which products of f32 round their operands. Null for none.
    ::mlir::Type getOperandType() const;
  }];
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

def Kernel_BlocksAttr : Kernel_Attr<"Blocks", "blocks"> {
  let summary = "how packed weights of a few bits are stored";
  let description = [{
    A weight is `(q - zero point) * scale`, with an unsigned `q`. A block is a
    run of 32-bit words: a scale for each of its columns, then a byte for each
    zero point if they differ, then the integers. Those come a word per column
    at a time, for as many depths as a word holds. A word has `group` equal
    parts, and consecutive depths take the same bits of each, the lowest first.
    So one shift and one mask give the operand of a dot product.
  }];
  let parameters = (ins
    Kernel_Count<"those of each `q`: 2, 4 or 8">:$bits,
    Kernel_Count<"1, 2 or 4">:$group,
    AttrParameter<"::mlir::Type", "`f16`, `bf16` or `f32`">:$scale,
    DefaultValuedParameter<"int64_t", "-1", "that of all weights, if they share one">:$zero_point);
  let extraClassDeclaration = [{
    bool storesZeroPoints() const { return getZeroPoint() < 0; }
    int64_t getDepthsPerWord() const { return 32 / getBits(); }
    /// Where in its word the integer of a depth lies. `T` may emit.
    template <typename T> T getShift(T depth) const {
      T within = depth % getDepthsPerWord();
      T part = within % getGroup() * (32 / getGroup());
      return part + within / getGroup() * getBits();
    }
    /// The words before the zero points, before the integers, and in all.
    int64_t getScaleWords(int64_t columns) const {
      return columns * getScale().getIntOrFloatBitWidth() / 32;
    }
    int64_t getHeaderWords(int64_t columns) const {
      return getScaleWords(columns) + (storesZeroPoints() ? columns / 4 : 0);
    }
    int64_t getWords(int64_t columns, int64_t depth) const {
      return getHeaderWords(columns) + depth / getDepthsPerWord() * columns;
    }
  }];
}

def Kernel_WinogradAxisAttr : Kernel_Attr<"WinogradAxis", "winograd"> {
  let summary = "Winograd's algorithm along one axis of a convolution";
  let description = [{
    A tile gives `outputs` results from one product at each of its points. The
    taps that lie `stride` apart make a phase, which has points of its own. With
    a dilation a tile's elements lie that far apart, and as many consecutive
    tiles interleave. One output of one tap leaves the axis as it is.
  }];
  let parameters = (ins
    Kernel_Count<"the results of a tile">:$outputs,
    Kernel_Count<"the taps of the kernel">:$taps,
    DefaultValuedParameter<"int64_t", "1", "the convolution's">:$stride,
    DefaultValuedParameter<"int64_t", "1", "the convolution's; with a stride it is 1">:$dilation,
    DefaultValuedParameter<"int64_t", "0", "the zeros before the image">:$before);
  let extraClassDeclaration = [{
    /// The most points of one phase.
    static constexpr int64_t kMostPoints = 8;

    int64_t getPoints() const { return getTaps() + getStride() * (getOutputs() - 1); }
    /// The position of the first result of a tile. `T` may emit.
    template <typename T> T getStart(T tile) const {
      T group = tile / getDilation() * (getDilation() * getOutputs());
      return group + tile % getDilation();
    }
  }];
}

def Kernel_WinogradAxesAttr
    : TypedArrayAttrBase<Kernel_WinogradAxisAttr, "an `#nnk.winograd` for each spatial axis">;

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

def Kernel_TilingAttr : Kernel_Attr<"Tiling", "tiling"> {
  let summary = "how a kernel is cut into tasks, and what they take in";
  let description = [{
    Upstream's drivers tile the kernel's op, and compute in each tile the part
    of its producers that the tile reads. Those parts stay on the stack, so
    their size needs a static bound, of 256 KB in all. Tiles are shared among
    threads. It is for a CPU.
  }];
  let parameters = (ins
    ArrayRefParameter<"int64_t", "for each of the op's leading parallel loops, the extent of a tile, or 0 for all of it">:$sizes,
    DefaultValuedParameter<"int64_t", "0", "how many levels of producers join">:$fuse);
  let assemblyFormat = "`<` `[` $sizes `]` (`,` `fuse` `=` $fuse^)? `>`";
}

def Kernel_RegisterTileAttr : Kernel_Attr<"RegisterTile", "register_tile"> {
  let summary = "the schedule of a contraction on a CPU";
  let description = [{
    A task is one block of rows by one panel of columns. It goes through its
    block a tile at a time, with the tile's sums in registers.
  }];
  let parameters = (ins
    Kernel_Count<"the rows of a tile">:$rows,
    Kernel_Count<"the columns of a tile: whole vectors, and the op's `panel` if it has one">:$panel,
    Kernel_Count<"the most tiles in a block">:$block,
    DefaultValuedParameter<"int64_t", "0", "if not 0, the outermost summed loop goes in parts of this many steps, each over the whole block">:$part,
    DefaultValuedParameter<"int64_t", "1", "the panels of a tile if all rows fit in one; a dynamic number of rows does when it is 1">:$spread,
    Kernel_Flag<"each tile fetches its share of the next panel, or with `spread`, a little ahead in its own">:$prefetch,
    Kernel_Flag<"a task widens each part of its `#nnk.blocks` once, on the stack, for all its tiles">:$unpack,
    Kernel_Flag<"the matrix unit multiplies, wherever enough rows lie evenly apart">:$matrix,
    Kernel_Flag<"a block of rows goes through all batches before the next block">:$rows_first);
}

def Kernel_ScoreTileAttr : Kernel_Attr<"ScoreTile", "score_tile"> {
  let summary = "the schedule of attention on a CPU";
  let description = [{
    A task has some panels of queries, which meet the keys a block at a time.
  }];
  let parameters = (ins
    Kernel_Count<"the rows of a register tile">:$rows,
    Kernel_Count<"the vectors of queries in a panel">:$vectors,
    Kernel_Count<"the panels of a task">:$panels,
    Kernel_Count<"the keys of a block">:$block);
}

def Kernel_PixelRunAttr : Kernel_Attr<"PixelRun", "pixel_run"> {
  let summary = "the schedule of a depthwise contraction on a CPU";
  let parameters = (ins
    Kernel_Count<"the neighbouring pixels whose windows share their loads">:$pixels);
}

def Kernel_VectorLoopAttr : Kernel_Attr<"VectorLoop", "vector_loop"> {
  let summary = "the schedule of a `linalg.generic` on a CPU";
  let description = "An op without a schedule becomes scalar loops.";
  let parameters = (ins
    Kernel_Count<"the iterations of the innermost loop that run at once">:$lanes,
    DefaultValuedParameter<"int64_t", "4", "the most vectors that a row is reduced into">:$chains,
    DefaultValuedParameter<"int64_t", "4096", "the elements in each task, where a few long runs are cut up">:$chunk);
}

def Kernel_WorkgroupTileAttr : Kernel_Attr<"WorkgroupTile", "workgroup_tile"> {
  let summary = "one way for a workgroup to take a tile of a contraction";
  let description = [{
    Its members are invocations, whose unit is one row by four columns. With
    `matrix` they are subgroups, whose unit is the matrix.
  }];
  let parameters = (ins
    Kernel_Count<"the invocations of a workgroup">:$invocations,
    Kernel_Count<"how many members lie side by side">:$across,
    Kernel_Count<"the units that each keeps in registers, downwards">:$rows,
    DefaultValuedParameter<"int64_t", "1", "the same, across">:$columns,
    Kernel_Count<"how much of the summed axis is staged at a time">:$depth,
    Kernel_Count<"it is for contractions with this many rows or more">:$least_rows,
    DefaultValuedParameter<"int64_t", "0", "a long summed axis is cut into parts, to give up to this many workgroups">:$fill,
    OptionalParameter<"MatrixAttr", "what multiplies">:$matrix);
  let extraClassDeclaration = [{
    /// How many members lie above each other.
    int64_t getDown() const {
      return getInvocations() / (getMatrix() ? getMatrix().getSubgroup() : 1) / getAcross();
    }
    int64_t getHeight() const {
      return getDown() * getRows() * (getMatrix() ? getMatrix().getRows() : 1);
    }
    int64_t getWidth() const {
      return getAcross() * getColumns() *
             (getMatrix() ? getMatrix().getColumns() : GpuAttr::kLanes);
    }
    bool isPortable() const {
      return !getMatrix() && getInvocations() <= GpuAttr::kPortableInvocations;
    }
  }];
}

def Kernel_WorkgroupTilesAttr : Kernel_Attr<"WorkgroupTiles", "workgroup_tiles"> {
  let summary = "the schedule of a contraction on a GPU";
  let description = [{
    A call takes the first tile that it has enough rows for, and that the device
    can run. Failing that, each row gets workgroups of its own, whose invocations
    share the summed axis.
  }];
  let parameters = (ins
    AttrParameter<"::mlir::ArrayAttr", "each an `#nnk.workgroup_tile`">:$tiles,
    Kernel_Count<"the invocations of a workgroup for one row">:$invocations,
    Kernel_Count<"how many of them lie side by side, each with four columns">:$across,
    DefaultValuedParameter<"int64_t", "0", "as for a tile">:$fill);
}

def Kernel_WorkgroupAttr : Kernel_Attr<"Workgroup", "workgroup"> {
  let summary = "the schedule of any other op on a GPU";
  let description = [{
    A workgroup takes that many elements of a `linalg.generic`, or in a kernel of
    rows, one row. The ops of one kernel share the largest of their workgroups.
    In attention it takes a few queries, and that many keys at a time.

    In a kernel of steps it takes one row of each contraction. Only there may it
    be larger than every device allows, and is then a variant.
  }];
  let parameters = (ins
    Kernel_Count<"the invocations of a workgroup">:$invocations,
    DefaultValuedParameter<"int64_t", "0", "attention cuts its keys into parts, to give up to this many workgroups">:$fill);
}

#endif // NN_DIALECT_KERNEL_IR_KERNELATTRS_TD
