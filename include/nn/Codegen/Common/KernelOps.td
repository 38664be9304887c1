// The internal dialect that the code generators share. It is never frozen.

#ifndef NN_CODEGEN_COMMON_KERNELOPS_TD
#define NN_CODEGEN_COMMON_KERNELOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "nnk";
  let summary = "What the tuned path carries between its passes";
  let cppNamespace = "::mlir::nn::kernel";
  let useDefaultTypePrinterParser = 1;
}

def Kernel_Buffer : TypeDef<Kernel_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "an address in an input, an output, the arena or the weights";
}

def Kernel_BaseKind : I32EnumAttr<"BaseKind", "where a buffer comes from", [
    I32EnumAttrCase<"Input", 0, "input">, I32EnumAttrCase<"Output", 1, "output">,
    I32EnumAttrCase<"Workspace", 2, "workspace">,
    I32EnumAttrCase<"Weights", 3, "weights">,
    I32EnumAttrCase<"Context", 4, "context">]> {
  let cppNamespace = "::mlir::nn::kernel";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Computation: on tensors, and after bufferization on memrefs
//===----------------------------------------------------------------------===//

def Kernel_TailOpInterface : OpInterface<"TailOpInterface"> {
  let cppNamespace = "::mlir::nn::kernel";
  let description = [{
    An op that finishes each point of its result in a scalar region, as
    `linalg.generic` does. The region takes the op's own sums, then one element
    of each tail input, and yields one element of each output. The tail maps
    lead from the result's loops and the symbols to the inputs, then to the
    outputs. Elements that no point reaches keep their value.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getTailInputs">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getTailInputsMutable">,
    InterfaceMethod<"", "::mlir::OperandRange", "getOutputs">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getOutputsMutable">,
    InterfaceMethod<"", "::mlir::OperandRange", "getSymbols">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getTailMaps">,
    InterfaceMethod<"", "void", "setTailMapsAttr",
                    (ins "::mlir::ArrayAttr":$maps)>,
    InterfaceMethod<"", "::mlir::Region &", "getTail">,
  ];
  let extraSharedClassDeclaration = [{
    ::llvm::SmallVector<::mlir::AffineMap> getTailMapsArray() {
      return ::llvm::to_vector($_op.getTailMaps()
          .template getAsValueRange<::mlir::AffineMapAttr>());
    }
    /// How many leading arguments of the tail the op itself provides.
    unsigned getNumSums() {
      return $_op.getTail().getNumArguments() - $_op.getTailInputs().size();
    }
  }];
  let verify = [{ return ::mlir::nn::kernel::verifyTail($_op); }];
}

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
    [AttrSizedOperandSegments, Kernel_TailOpInterface]> {
  let summary = "a sum of products with an elementwise tail";
  let description = [{
    The loops, whose extents are `sizes`, are in this order: `batch_rank` batch
    loops, `row_rank` row loops, the column loop, any window loops, and the
    depth loop. Window and depth loops are summed over. Batch, row and column
    loops are the result's loops, which the tail maps take.

    `lhs_map` leads from all loops to `lhs`. If it uses the column loop, the
    product is depthwise: `lhs` is then contiguous along it, `rhs` is packed,
    and the depth is 1. With `padded`, an index outside `lhs` reads zero; the
    depth and column loops never leave it.

    Without `panel`, `rhs_map` leads from all loops to `rhs`, and the column
    loop steps along its last axis, which summed loops may also move along.
    With it, `rhs` is packed in reading order as

        [leading..., column / panel, window..., depth / group,
         sum, column % panel, depth % group]

    and `rhs_map` gives the leading indices only. There is one sum for each of
    the tail's leading arguments: a recurrent step has one per gate. Columns
    past the last are unspecified, and depth is a multiple of `group`.

    Operands have the type of the sums, except for an i8 `rhs`: its sums are
    i32, and `lhs` is what the target's integer dot product takes.

    `backwards` asks for the panels in reverse order, so that weights used by
    the previous call are found in cache. It does not change the result.
  }];
  let arguments = (ins AnyShaped:$lhs, AnyShaped:$rhs, Variadic<Index>:$sizes,
      Optional<I1>:$backwards, Variadic<Index>:$symbols,
      Variadic<AnyShaped>:$tailInputs, Variadic<AnyShaped>:$outputs,
      I64Attr:$batch_rank, I64Attr:$row_rank, AffineMapAttr:$lhs_map,
      AffineMapAttr:$rhs_map, AffineMapArrayAttr:$tail_maps,
      OptionalAttr<I64Attr>:$panel, UnitAttr:$padded);
  let regions = (region SizedRegion<1>:$tail);
  let assemblyFormat = [{
    `[` $sizes `]` $lhs `,` $rhs `:` type($lhs) `,` type($rhs)
    (`backwards` `(` $backwards^ `)`)?
  }] # tailFormat;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
    unsigned getColumnLoop() { return getBatchRank() + getRowRank(); }
    unsigned getDepthLoop() { return getSizes().size() - 1; }
    bool isDepthwise() { return getLhsMap().isFunctionOfDim(getColumnLoop()); }
    ::mlir::Type getSumType() { return getTail().getArgument(0).getType(); }
    /// How many consecutive depths are stored together.
    int64_t getGroup() {
      return getPanel() ? getRhs().getType().getShape().back() : 1;
    }
  }];
}

def Kernel_WinogradInputOp : Kernel_ComputeOp<"winograd_input"> {
  let summary = "the input transform of F(tile x tile, 3x3)";
  let description = [{
    Takes an NHWC image to [N, tiles down, tiles across, (tile + 2)^2, C]. The
    first window starts `top` rows above and `left` columns before the image,
    outside of which everything is zero.
  }];
  let arguments = (ins AnyShaped:$image, AnyShaped:$output, I64Attr:$tile,
                       I64Attr:$top, I64Attr:$left);
  let assemblyFormat = [{
    $image `:` type($image) `outs` `(` $output `:` type($output) `)` attr-dict
    (`->` type($results)^)?
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputMutable();
    }
  }];
}

def Kernel_WinogradOutputOp : Kernel_ComputeOp<"winograd_output",
    [AttrSizedOperandSegments, Kernel_TailOpInterface]> {
  let summary = "the output transform of F(tile x tile, 3x3), with a tail";
  let description = [{
    Takes products laid out as `nnk.winograd_input`'s result to an image. The
    result's loops are N, H, W and C, with the extents `sizes`.
  }];
  let arguments = (ins AnyShaped:$products, Variadic<Index>:$sizes,
      Variadic<Index>:$symbols, Variadic<AnyShaped>:$tailInputs,
      Variadic<AnyShaped>:$outputs, I64Attr:$tile,
      AffineMapArrayAttr:$tail_maps);
  let regions = (region SizedRegion<1>:$tail);
  let assemblyFormat = "`[` $sizes `]` $products `:` type($products)"
      # tailFormat;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator, ReturnLike]> {
  let summary = "ends a tail or a parallel region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let builders = [OpBuilder<(ins), [{ (void)$_state; }]>];
}

def Kernel_ParallelOp : Kernel_Op<"parallel",
    [RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "independent tasks that threads may share";
  let description = [{
    Runs the region on ranges [begin, end) that together cover [0, count).
    `cycles` estimates the time of all tasks on one core, which decides whether
    sharing them pays.
  }];
  let arguments = (ins Index:$count, Index:$cycles);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count `cycles` $cycles $region attr-dict";
}

//===----------------------------------------------------------------------===//
// Memory and the host program
//===----------------------------------------------------------------------===//

def Kernel_BaseOp : Kernel_Op<"base", [Pure]> {
  let summary = "a buffer that the caller or the artifact provides";
  let arguments = (ins Kernel_BaseKind:$kind,
                       DefaultValuedAttr<I64Attr, "0">:$position);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$kind ($position^)? attr-dict";
}

def Kernel_InputDimOp : Kernel_Op<"input_dim", [Pure]> {
  let summary = "one of the extents of all inputs, concatenated";
  let arguments = (ins I64Attr:$position);
  let results = (outs Index:$result);
  let assemblyFormat = "$position attr-dict";
}

def Kernel_ShapesOp : Kernel_Op<"shapes"> {
  let summary = "reports the workspace's size and every output extent";
  let arguments = (ins Index:$workspaceBytes, Variadic<Index>:$outputDims);
  let assemblyFormat = "`[` $outputDims `]` `workspace` $workspaceBytes attr-dict";
}

def Kernel_AllocOp : Kernel_Op<"alloc"> {
  let summary = "a temporary buffer, until the arena is planned";
  let arguments = (ins Variadic<Index>:$dims, I64Attr:$element_bytes);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "`[` $dims `]` `x` $element_bytes attr-dict";
}

def Kernel_ConstantOp : Kernel_Op<"constant", [Pure]> {
  let summary = "a constant buffer, until the weights are laid out";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "attr-dict $value";
}

def Kernel_ZerosOp : Kernel_Op<"zeros", [Pure]> {
  let summary = "a read-only buffer of zeros, which stands in for padding";
  let arguments = (ins I64Attr:$bytes);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def Kernel_OffsetOp : Kernel_Op<"offset", [Pure]> {
  let summary = "the buffer that starts some bytes into another";
  let arguments = (ins Kernel_Buffer:$buffer, Index:$bytes);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$buffer `,` $bytes attr-dict";
  let hasFolder = 1;
}

def Kernel_ViewOp : Kernel_Op<"view", [Pure]> {
  let summary = "a buffer seen as a dense row-major memref";
  let description = [{
    Takes one operand for each dynamic extent. A `memref<?xT>` may go without,
    for code that does its own addressing. An i1 occupies one byte.
  }];
  let arguments = (ins Kernel_Buffer:$buffer, Variadic<Index>:$dynamicSizes);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$buffer `[` $dynamicSizes `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Kernel_DispatchOp : Kernel_Op<"dispatch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs an outlined kernel";
  let description = [{
    The kernel is a function of buffers and scalars, whose arguments are marked
    `nnk.written` if it writes them. No written buffer overlaps another
    argument. `flops` is for the profiler.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$arguments,
                       Index:$flops);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` `flops` $flops attr-dict (`:` type($arguments)^)?
  }];
}

#endif // NN_CODEGEN_COMMON_KERNELOPS_TD
