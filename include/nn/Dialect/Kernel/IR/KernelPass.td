// The base of the back end's passes.

#ifndef NN_DIALECT_KERNEL_IR_KERNELPASS_TD
#define NN_DIALECT_KERNEL_IR_KERNELPASS_TD

include "mlir/Pass/PassBase.td"

// A pass on the module. `more` are the dialects that it creates beyond those
// that all do.
class Kernel_Pass<string name, list<string> more = []>
    : Pass<"nnk-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::nn::kernel::KernelDialect",
      "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
      "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
      "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
      "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
      "::mlir::tensor::TensorDialect"] # more;
}

#endif // NN_DIALECT_KERNEL_IR_KERNELPASS_TD
