//===- WindowBase.td - What sliding-window ops share -------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_WINDOWBASE_TD
#define NN_DIALECT_NN_IR_WINDOWBASE_TD

include "nn/Dialect/NN/IR/NNBase.td"

defvar NN_WindowAttrs = (ins OptionalAttr<DenseI64ArrayAttr>:$strides,
                             OptionalAttr<DenseI64ArrayAttr>:$dilations,
                             OptionalAttr<DenseI64ArrayAttr>:$pads_begin,
                             OptionalAttr<DenseI64ArrayAttr>:$pads_end);

// The syntax of those attributes and of `more`, in any order.
class NN_WindowKeys<string more = ""> {
  string text = [{
    oilist(`strides` `=` custom<List>($strides) |
           `dilations` `=` custom<List>($dilations) |
           `pads_begin` `=` custom<List>($pads_begin) |
           `pads_end` `=` custom<List>($pads_end)
  }] # more # ")";
}

#endif // NN_DIALECT_NN_IR_WINDOWBASE_TD
