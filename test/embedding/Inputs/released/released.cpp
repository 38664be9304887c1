// A program for release 0.1, with every header that has moved since.

#include "nn/Codegen/CPU/Passes.h"
#include "nn/Codegen/Common/Access.h"
#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/Halves.h"
#include "nn/Codegen/Common/Index.h"
#include "nn/Codegen/Common/KernelOps.h"
#include "nn/Codegen/Common/Panels.h"
#include "nn/Codegen/Common/Passes.h"
#include "nn/Codegen/GPU/Passes.h"
#include "nn/Conversion/NNToLinalg.h"
#include "nn/Dialect/ActivationOps.h"
#include "nn/Dialect/BinaryOps.h"
#include "nn/Dialect/Constants.h"
#include "nn/Dialect/ContractionOps.h"
#include "nn/Dialect/Evaluator.h"
#include "nn/Dialect/ExtentResolver.h"
#include "nn/Dialect/IndexingOps.h"
#include "nn/Dialect/MovementOps.h"
#include "nn/Dialect/NNDialect.h"
#include "nn/Dialect/NNOps.h"
#include "nn/Dialect/OpSupport.h"
#include "nn/Dialect/RecurrentOps.h"
#include "nn/Dialect/ReductionOps.h"
#include "nn/Dialect/Rewriting.h"
#include "nn/Dialect/Shapes.h"
#include "nn/Dialect/UnaryOps.h"
#include "nn/Dialect/WindowOps.h"
#include "nn/Pipelines/Pipelines.h"
#include "nn/Transforms/Passes.h"
#include "nn/Transforms/Pipelines.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

int main(int, char **argv) {
  mlir::nn::kernel::registerKernelPasses();
  mlir::DialectRegistry registry;
  mlir::nn::registerAllDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);

  mlir::nn::PipelineOptions options = {"",    "x86-64-v3", "",    "",
                                       false, true,        false, false};
  mlir::PassManager passes(&context);
  mlir::nn::buildPreparePipeline(passes, options);
  mlir::nn::buildToKernelsPipeline(passes, options);
  mlir::nn::buildToHostPipeline(passes, options);
  mlir::nn::buildToVectorPipeline(passes, options);
  mlir::nn::buildFinalizePipeline(passes);
  if (!module || failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}
