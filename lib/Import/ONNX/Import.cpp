//===- Import.cpp - ONNX model to nn module -------------------------------===//

#include "nn/Import/ONNX/Import.h"

#include "GraphImporter.h"
#include "Inputs.h"

#include "nn/Dialect/NN/IR/NNDialect.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <fstream>

namespace mlir::nn {

using namespace importer;

static void addReturn(Emitter &emitter, func::FuncOp function,
                      ArrayRef<ValueInfo> declared, ArrayRef<Tensor> outputs) {
  SmallVector<Value> values;
  SmallVector<DictionaryAttr> attributes;
  for (auto [info, output] : llvm::zip_equal(declared, outputs)) {
    Emitter::Subject subject(emitter, emitter.getLoc(), {"output", info.name});
    if (!info.otherKind.empty() || output.getSequence()) {
      emitter.fail("it is of the kind '{0}', and only tensors are supported",
                   info.otherKind.empty() ? "sequence" : info.otherKind);
      continue;
    }
    if (!emitter.getBranchChoices().met.empty() && info.shape &&
        info.shape->size() != output.shape().size())
      emitter.fail("it is declared with rank {0}, but computed with rank {1}",
                   info.shape->size(), output.rank());
    if (info.type && emitter.getType(*info.type) != output.type())
      emitter.fail("it is declared as {0}, but computed as {1}",
                   getName(*info.type), getName(output.type()));
    values.push_back(output.getValue());
    attributes.push_back(describeTensor(info, output));
  }
  if (emitter.hasFailed())
    return;
  OpBuilder &builder = emitter.getBuilder();
  func::ReturnOp::create(builder, emitter.getLoc(), values);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           ValueRange(values).getTypes()));
  function.setAllResultAttrs(attributes);
}

namespace {
struct Attempt {
  /// Null after a failure.
  OwningOpRef<ModuleOp> module;
  Problems problems;
  BranchChoices choices;
  /// How far it got.
  int64_t progress = 0;
};
} // namespace

static Attempt attemptImport(MLIRContext *context, const Model &model,
                             const ONNXImportOptions &options, StringRef name,
                             const DenseSet<const Graph *> &flipped) {
  Location loc = UnknownLoc::get(context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(builder, loc, "main",
                                       builder.getFunctionType({}, {}));
  Emitter emitter(context);
  emitter.getBranchChoices().flipped = flipped;
  Emitter::Scope scope(emitter, *function.addEntryBlock());
  Emitter::Subject subject(emitter, loc, {"model", name.str()});
  if (model.graph.outputs.empty())
    emitter.fail("it has no outputs");
  Tensors inputs = importInputs(emitter, function, model.graph, options);
  GraphImporter importer(emitter, model);
  Tensors outputs = importer.importMain(inputs);
  if (!emitter.hasFailed())
    addReturn(emitter, function, model.graph.outputs, outputs);
  return {emitter.hasFailed() ? nullptr : std::move(module),
          emitter.getProblems(), emitter.getBranchChoices(),
          importer.getNumImported() - emitter.getProblems().count()};
}

/// Where the branches of an `If` differ in rank, the nodes after it and the
/// declared outputs tell which is meant. Each flip that helps is kept.
static Attempt importWithBestBranches(MLIRContext *context, const Model &model,
                                      const ONNXImportOptions &options,
                                      StringRef name) {
  constexpr size_t kMaxFlips = 32;
  Attempt best = attemptImport(context, model, options, name, {});
  for (size_t i = 0;
       !best.module && i < std::min(best.choices.met.size(), kMaxFlips); ++i) {
    DenseSet<const Graph *> flipped = best.choices.flipped;
    flipped.insert(best.choices.met[i]);
    Attempt next = attemptImport(context, model, options, name, flipped);
    if (next.module || next.progress > best.progress)
      best = std::move(next);
  }
  return best;
}

static OwningOpRef<ModuleOp> importModel(llvm::Expected<Model> model,
                                         StringRef name, MLIRContext *context,
                                         const ONNXImportOptions &options) {
  Location loc = UnknownLoc::get(context);
  if (!model) {
    emitError(loc) << "cannot import '" << name
                   << "': " << llvm::toString(model.takeError());
    return nullptr;
  }

  context->loadDialect<NNDialect, arith::ArithDialect, cf::ControlFlowDialect,
                       func::FuncDialect, math::MathDialect, scf::SCFDialect,
                       tensor::TensorDialect>();
  Attempt attempt = importWithBestBranches(context, *model, options, name);
  attempt.problems.emit(context);
  OwningOpRef<ModuleOp> module = std::move(attempt.module);
  if (!module)
    return nullptr;
  raiseIdioms(&module->getBody()->front());
  if (failed(verify(*module)))
    return nullptr;
  return module;
}

OwningOpRef<ModuleOp> importONNXBuffer(llvm::MemoryBufferRef buffer,
                                       MLIRContext *context,
                                       const ONNXImportOptions &options,
                                       StringRef folder) {
  return importModel(readModel(buffer.getBuffer(), folder),
                     buffer.getBufferIdentifier(), context, options);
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
  // Parsed from its mapping, the file would be in memory beside its weights.
  std::optional<std::ifstream> stream;
  if ((*file)->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    stream.emplace(path.str(), std::ios::binary);
  return importModel(readModel((*file)->getBuffer(),
                               parent.empty() ? "." : parent,
                               stream ? &*stream : nullptr),
                     path, context, options);
}

std::vector<ONNXOpInfo> getSupportedONNXOps() {
  OpTable table;
  std::vector<ONNXOpInfo> ops;
  for (const auto &[key, entry] : table.getEntries())
    ops.push_back({key.first.str(), key.second.str(), entry.limits.str()});
  return ops;
}

} // namespace mlir::nn
