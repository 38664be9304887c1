// What linalg cannot say. These ops work on tensors, and then on memrefs.

#ifndef NN_DIALECT_KERNEL_IR_COMPUTEOPS_TD
#define NN_DIALECT_KERNEL_IR_COMPUTEOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/TilingInterface.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn/Dialect/Kernel/IR/KernelAttrs.td"
include "nn/Dialect/Kernel/IR/KernelInterfaces.td"

class Kernel_ComputeOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, traits # [DestinationStyleOpInterface,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  code tailFormat = [{
    (`symbols` `(` $symbols^ `)`)?
    (`ins` `(` $tailInputs^ `:` type($tailInputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict-with-keyword $tail
    (`->` type($results)^)?
  }];
}

def Kernel_ContractOp : Kernel_ComputeOp<"contract",
    [AttrSizedOperandSegments, Kernel_TailOpInterface,
     DeclareOpInterfaceMethods<TilingInterface, ["getLoopIteratorTypes",
         "getIterationDomain", "getTiledImplementation", "getResultTilePosition",
         "generateResultTileValue"]>]> {
  let summary = "a sum of products with an elementwise tail";
  let description = [{
    The loops, whose extents are `sizes`, are in this order: `batch_rank` batch
    loops, `row_rank` row loops, the column loop, any window loops, and the
    depth loop. Window and depth loops are summed over. Batch, row and column
    loops are the result's loops, which the tail maps take.

    `lhs_map` leads from all loops to `lhs`. If it uses the column loop, the
    product is depthwise: `lhs` is then contiguous along it, `rhs` is packed,
    and the depth is 1. With `padded`, an index outside `lhs` reads zero; the
    depth and column loops never leave it. `skips_padding` promises finite weights,
    so that a tap may be left out where a whole tile reads such zeros.

    Without `panel`, `rhs_map` leads from all loops to `rhs`, and the column
    loop steps along its last axis, which summed loops may also move along.
    With it, `rhs` is packed in reading order as

        [leading..., column / panel, window..., depth / group,
         sum, column % panel, depth % group]

    and `rhs_map` gives the leading indices only. There is one sum for each of
    the tail's leading arguments: a recurrent step has one per gate. Columns
    past the last are unspecified, and depth is a multiple of `group`.

    An operand may be stored narrower than the sums, and is then widened in
    registers: f16, bf16 or i16 for sums of f32, and i8 or i16 for sums of i32.
    With a `group` above 1, both are what one of the target's dot products takes.

    `may_round` lets a GPU with matrix units round both operands to f16.

    `run` promises that unsigned bytes times these weights cannot overflow 16
    bits, if the first two depths of each group, or the last two, are added over
    that many aligned groups. What had to be left out for that is in `excess`.
    It starts with an index into itself for each panel, and one for the end. An
    entry is the number of a group in its panel, then more weights for it.

    With `blocks`, `rhs` is [leading..., column / panel, window..., word], and
    the depth is that of one block. With `scaled`, `lhs` is signed integers too.
    The two tensors are indexed as it is, but for its last axis. They hold each
    block's scale, and that times the sum of its integers.

    To upstream's drivers it has only the result's loops, since the tail needs
    whole sums. A tile of packed columns must start at a panel.

    `backwards` asks for the panels in reverse order, so that weights used by
    the previous call are found in cache. It does not change the result.
  }];
  let arguments = (ins AnyShaped:$lhs, AnyShaped:$rhs, Variadic<Index>:$sizes,
      Optional<I1>:$backwards, Optional<AnyShaped>:$excess,
                       Variadic<AnyShaped>:$lhsBlocks, Variadic<Index>:$symbols,
      Variadic<AnyShaped>:$tailInputs, Variadic<AnyShaped>:$outputs,
      I64Attr:$batch_rank, I64Attr:$row_rank, AffineMapAttr:$lhs_map,
      AffineMapAttr:$rhs_map, AffineMapArrayAttr:$tail_maps,
      OptionalAttr<I64Attr>:$panel, UnitAttr:$padded,
                       OptionalAttr<I64Attr>:$run,
                       OptionalAttr<Kernel_BlocksAttr>:$blocks, UnitAttr:$skips_padding,
                       UnitAttr:$may_round);
  let regions = (region SizedRegion<1>:$tail);
  let assemblyFormat = [{
    `[` $sizes `]` $lhs `,` $rhs `:` type($lhs) `,` type($rhs)
    (`backwards` `(` $backwards^ `)`)?
    (`excess` `(` $excess^ `:` type($excess) `)`)?
    (`scaled` `(` $lhsBlocks^ `:` type($lhsBlocks) `)`)?
  }] # tailFormat;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
    unsigned getColumnLoop() { return getBatchRank() + getRowRank(); }
    /// The extents of the loops, unknown where they are not constants.
    ::mlir::nn::Shape getKnownSizes();
    unsigned getDepthLoop() { return getSizes().size() - 1; }
    bool isDepthwise() { return getLhsMap().isFunctionOfDim(getColumnLoop()); }
    ::mlir::Type getSumType() { return getTail().getArgument(0).getType(); }
    /// How many consecutive depths are multiplied together.
    int64_t getGroup() {
      if (getBlocks())
        return getLhsBlocks().empty() ? 1 : getBlocksAttr().getGroup();
      return getPanel() ? getRhs().getType().getShape().back() : 1;
    }
  }];
}

def Kernel_AttendOp : Kernel_ComputeOp<"attend", [AttrSizedOperandSegments]> {
  let summary = "`nn.attention`, with no tensor of scores";
  let description = [{
    It computes in f32, on the first `keys` tokens of `key` and `value`. Heads and
    features are static, `mask` and `bias` have rank 4, and the diagonals lie
    from minus the queries to `keys`. With `tokens_first` the output is
    [batch, queries, heads, features].

    `parts` is room to split the keys among tasks, which is worth it for as many
    queries as it holds. It is [batch, heads, queries, parts, features + 2], and
    its contents mean nothing afterwards.
  }];
  let arguments = (ins AnyShaped:$query, AnyShaped:$key, AnyShaped:$value,
      Index:$keys, Optional<AnyShaped>:$mask, Optional<AnyShaped>:$bias,
      Optional<Index>:$lowest, Optional<Index>:$highest,
      Variadic<AnyShaped>:$outputs, F64Attr:$scale, F64Attr:$soft_cap,
      F64Attr:$fill, UnitAttr:$replace, UnitAttr:$zero_blind, UnitAttr:$zero_nan,
      UnitAttr:$tokens_first);
  let assemblyFormat = [{
    `[` $keys `]` $query `,` $key `,` $value `:`
    type($query) `,` type($key) `,` type($value)
    (`mask` `(` $mask^ `:` type($mask) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)?
    (`lowest` $lowest^)? (`highest` $highest^)?
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict (`->` type($results)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The most features of a key and a value together, and of a whole group of
    /// heads.
    static constexpr int64_t kMostFeatures = 768, kMostGroupFeatures = 16384;

    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
    /// Null if there is no such room.
    ::mlir::Value getParts() {
      return getOutputs().size() > 1 ? getOutputs()[1] : ::mlir::Value();
    }
    /// Whether it can take such a query and such values.
    static bool fits(::llvm::ArrayRef<int64_t> query, ::llvm::ArrayRef<int64_t> value);
  }];
}

def Kernel_WinogradInputOp : Kernel_ComputeOp<"winograd_input",
    [DeclareOpInterfaceMethods<TilingInterface, ["generateResultTileValue"]>]> {
  let summary = "the input transform of Winograd convolution";
  let description = [{
    Takes an image with its channels last to [N, tiles..., point, C]. Everything
    outside the image is zero. It works on f32, or on i16 that are differences of
    bytes. With `first`, the output is a part of that, which starts at this batch and
    these tiles.
  }];
  let arguments = (ins AnyShaped:$image, Variadic<Index>:$first, AnyShaped:$output,
                       Kernel_WinogradAxesAttr:$axes);
  let assemblyFormat = [{
    $image `:` type($image) (`first` `(` $first^ `)`)?
    `outs` `(` $output `:` type($output) `)` attr-dict
    (`->` type($results)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputMutable();
    }
  }];
}

def Kernel_WinogradWeightsOp : Kernel_ComputeOp<"winograd_weights"> {
  let summary = "the weights' transform of Winograd convolution";
  let description = [{
    Takes [taps..., rest...] to [point, rest...], for weights that are stored
    small. Floats give f32. Bytes give i16, with whole factors that
    `nnk.winograd_output` divides out again.
  }];
  let arguments = (ins AnyShaped:$kernels, AnyShaped:$output,
                       Kernel_WinogradAxesAttr:$axes);
  let assemblyFormat = [{
    $kernels `:` type($kernels) `outs` `(` $output `:` type($output) `)`
    attr-dict (`->` type($results)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputMutable(); }
  }];
}

def Kernel_WinogradOutputOp : Kernel_ComputeOp<"winograd_output",
    [AttrSizedOperandSegments, Kernel_TailOpInterface,
     DeclareOpInterfaceMethods<TilingInterface, ["getLoopIteratorTypes",
         "getIterationDomain", "getTiledImplementation", "getResultTilePosition"]>]> {
  let summary = "the output transform of Winograd convolution, with a tail";
  let description = [{
    Takes products laid out as `nnk.winograd_input`'s result to an image. The
    result's loops are its axes, with the extents `sizes`. Products of i32 need 3x3
    taps and may wrap. They give exact sums of up to 2^29 for tiles of 2x2, and
    2^25 for 4x4.

    Upstream's drivers can cut it into whole tiles, with all their channels.
  }];
  let arguments = (ins AnyShaped:$products, Variadic<Index>:$sizes,
      Variadic<Index>:$symbols, Variadic<AnyShaped>:$tailInputs,
      Variadic<AnyShaped>:$outputs, Kernel_WinogradAxesAttr:$axes,
      AffineMapArrayAttr:$tail_maps);
  let regions = (region SizedRegion<1>:$tail);
  let assemblyFormat = "`[` $sizes `]` $products `:` type($products)"
      # tailFormat;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
}

#endif // NN_DIALECT_KERNEL_IR_COMPUTEOPS_TD
