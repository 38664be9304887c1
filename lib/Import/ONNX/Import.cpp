//===- Import.cpp - ONNX model to nn module -------------------------------===//

#include "nn/Import/ONNX/Import.h"

#include "GraphImporter.h"
#include "Inputs.h"

#include "nn/Dialect/NN/IR/NNDialect.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace mlir::nn {

using namespace importer;

static void addReturn(Emitter &emitter, func::FuncOp function,
                      ArrayRef<ValueInfo> declared, ArrayRef<Tensor> outputs) {
  SmallVector<Value> values;
  SmallVector<DictionaryAttr> attributes;
  for (auto [info, output] : llvm::zip_equal(declared, outputs)) {
    Emitter::Subject subject(emitter, emitter.getLoc(), {"output", info.name});
    if (!info.otherKind.empty())
      emitter.fail("it is of the kind '{0}', and only tensors are supported",
                   info.otherKind);
    if (info.type && emitter.getType(*info.type) != output.type())
      emitter.fail("it is declared as {0}, but computed as {1}",
                   getName(*info.type), getName(output.type()));
    values.push_back(output.getValue());
    attributes.push_back(describeTensor(info, output));
  }
  OpBuilder &builder = emitter.getBuilder();
  func::ReturnOp::create(builder, emitter.getLoc(), values);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           ValueRange(values).getTypes()));
  function.setAllResultAttrs(attributes);
}

static LogicalResult importMain(func::FuncOp function, const Model &model,
                                const ONNXImportOptions &options,
                                StringRef name) {
  Emitter emitter(function.getContext());
  Emitter::Scope scope(emitter, *function.addEntryBlock());
  Emitter::Subject subject(emitter, function.getLoc(), {"model", name.str()});
  if (model.graph.outputs.empty())
    emitter.fail("it has no outputs");
  Tensors inputs = importInputs(emitter, function, model.graph, options);
  Tensors outputs = GraphImporter(emitter, model).importMain(inputs);
  if (!emitter.hasFailed())
    addReturn(emitter, function, model.graph.outputs, outputs);
  emitter.getProblems().emit(function.getContext());
  return failure(emitter.hasFailed());
}

OwningOpRef<ModuleOp> importONNXBuffer(llvm::MemoryBufferRef buffer,
                                       MLIRContext *context,
                                       const ONNXImportOptions &options,
                                       StringRef folder) {
  StringRef name = buffer.getBufferIdentifier();
  Location loc = UnknownLoc::get(context);
  llvm::Expected<Model> model = readModel(buffer.getBuffer(), folder);
  if (!model) {
    emitError(loc) << "cannot import '" << name
                   << "': " << llvm::toString(model.takeError());
    return nullptr;
  }

  context->loadDialect<NNDialect, arith::ArithDialect, cf::ControlFlowDialect,
                       func::FuncDialect, scf::SCFDialect,
                       tensor::TensorDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(builder, loc, "main",
                                       builder.getFunctionType({}, {}));
  if (failed(importMain(function, *model, options, name)))
    return nullptr;
  raiseIdioms(function);
  if (failed(verify(*module)))
    return nullptr;
  return module;
}

OwningOpRef<ModuleOp> importONNXFile(StringRef path, MLIRContext *context,
                                     const ONNXImportOptions &options) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file) {
    emitError(UnknownLoc::get(context))
        << "cannot read '" << path << "': " << file.getError().message();
    return nullptr;
  }
  StringRef parent = llvm::sys::path::parent_path(path);
  return importONNXBuffer(**file, context, options,
                          parent.empty() ? "." : parent);
}

std::vector<ONNXOpInfo> getSupportedONNXOps() {
  OpTable table;
  std::vector<ONNXOpInfo> ops;
  for (const auto &[key, entry] : table.getEntries())
    ops.push_back({key.first.str(), key.second.str(), entry.limits.str()});
  return ops;
}

} // namespace mlir::nn
