// Weights that an artifact packs as it loads.

#ifndef NN_DIALECT_KERNEL_IR_PACKEDOP_TD
#define NN_DIALECT_KERNEL_IR_PACKEDOP_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn/Dialect/Kernel/IR/KernelAttrs.td"

def Kernel_PackedOp : Kernel_Op<"packed", [Pure]> {
  let summary = "constants in the layout that a contraction reads";
  let description = [{
    The weights have the axes [leading..., sum, column, window..., depth], of
    `sizes`. Each of `sources` has a list in `strides`: the position of its first
    element, then a stride for each axis. The result has the layout that
    `nnk.contract` describes, in any shape, or is a buffer.

    - By default, the one source is copied. f32 may be rounded to 16 bits.
    - With `run`, a second result of `excess_words` is the contraction's `excess`.
    - With `blocks`, the sources are the integers, the scales, and the zero points
      if they are stored. The integers lie side by side, `source_bits` each. The
      others step once for `source_block` depths. A packed block has `block`.
    - With `winograd`, the window is transformed in pieces of each axis's taps,
      which become the window. The points lead.

    The op lasts only in a module with `nn.shared_weights`, whose variants each pack
    one copy of the weights in their own way. Elsewhere it is evaluated at once.
  }];
  let arguments = (ins
      TypedArrayAttrBase<ElementsAttr, "constants">:$sources,
      TypedArrayAttrBase<DenseI64ArrayAttr, "lists of numbers">:$strides,
      DenseI64ArrayAttr:$sizes, I64Attr:$leading_rank, TypeAttr:$element,
      I64Attr:$panel, DefaultValuedAttr<I64Attr, "1">:$group,
      OptionalAttr<I64Attr>:$run, OptionalAttr<I64Attr>:$excess_words,
      OptionalAttr<Kernel_BlocksAttr>:$blocks, OptionalAttr<I64Attr>:$block,
      OptionalAttr<I64Attr>:$source_bits, OptionalAttr<I64Attr>:$source_block,
      OptionalAttr<Kernel_WinogradAxesAttr>:$winograd);
  let results = (outs
      Variadic<AnyTypeOf<[AnyStaticShapeTensor, Kernel_Buffer]>>:$results);
  let assemblyFormat = "$sources attr-dict `:` type($results)";
  let hasVerifier = 1;
}

#endif // NN_DIALECT_KERNEL_IR_PACKEDOP_TD
