#ifndef NN_CONVERSION_NNTOKERNEL_PASSES_TD
#define NN_CONVERSION_NNTOKERNEL_PASSES_TD

include "nn/Dialect/Kernel/IR/KernelPass.td"

def LowerProductsPass
    : Kernel_Pass<"lower-products", ["::mlir::nn::NNDialect"]> {
  let summary = "Lower matrix products, convolutions and recurrent layers to "
                "contractions over packed weights";
  let description = [{
    Chooses each product's algorithm and the layout of its weights for the
    module's target. Constant weights of 16-bit floats stay that narrow, and on a
    CPU so does `nn.dequantize_blocks`. A table that a product also reads is
    stored once.
  }];
  let options = [Option<"winograd", "winograd", "bool", "true",
                        "Use Winograd's algorithm where it pays">,
                 Option<"compact", "compact", "bool", "false",
                        "Leave its weights as they are, for each call to transform">];
}

#endif // NN_CONVERSION_NNTOKERNEL_PASSES_TD
