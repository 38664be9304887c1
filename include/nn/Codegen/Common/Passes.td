#ifndef NN_CODEGEN_COMMON_PASSES_TD
#define NN_CODEGEN_COMMON_PASSES_TD

include "nn/Codegen/Common/TargetOptions.td"

defvar kernelDialects = ["::mlir::nn::kernel::KernelDialect",
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];

def LowerProductsPass : Pass<"nnk-lower-products", "::mlir::ModuleOp"> {
  let summary = "Lower matrix products, convolutions and recurrent layers to "
                "contractions over packed weights";
  let dependentDialects = kernelDialects # ["::mlir::nn::NNDialect"];
  let options = targetOptions # [
    Option<"winograd", "winograd", "bool", "true",
           "Use Winograd's algorithm where it pays">];
}

def NormalizePass : Pass<"nnk-normalize", "::mlir::ModuleOp"> {
  let summary = "Rewrite computation on tensors as linalg.generic ops";
  let description = [{
    A reduction becomes a parallel op with loops in its body, so that it
    vectorizes across results and takes a fused tail. Long sums in such loops
    are added in blocks.
  }];
  let dependentDialects = kernelDialects;
  let options = [Option<"keepRows", "keep-rows", "bool", "true",
                        "Leave reductions along memory as they are">];
}

def FusePass : Pass<"nnk-fuse", "::mlir::ModuleOp"> {
  let summary = "Fuse elementwise ops with each other and into contractions";
  let dependentDialects = kernelDialects;
}

def BufferizePass : Pass<"nnk-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turn the model into a host program on buffers";
  let description = [{
    Replaces the module's one function by `nn_model_run`, and records the
    signature in the attributes `nn.inputs` and `nn.outputs`. Every temporary is
    an `nnk.alloc` whose size follows from the input shapes.
  }];
  let dependentDialects = kernelDialects;
  let options = [Option<"inPlace", "in-place", "bool", "true",
                        "Let elementwise ops overwrite a dead operand">];
}

def OutlinePass : Pass<"nnk-outline", "::mlir::ModuleOp"> {
  let summary = "Move computation into kernels, one for each distinct body";
  let dependentDialects = kernelDialects;
  let options = [Option<"groupRows", "group-rows", "bool", "true",
      "Put a reduction and the ops on the same rows into one kernel">];
}

def PlanMemoryPass : Pass<"nnk-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Place temporaries in one arena and constants in one blob";
  let dependentDialects = kernelDialects;
}

def SplitShapesPass : Pass<"nnk-split-shapes", "::mlir::ModuleOp"> {
  let summary = "Move the checks and reports on extents to `nn_model_shapes`";
  let dependentDialects = kernelDialects;
}

#endif // NN_CODEGEN_COMMON_PASSES_TD
