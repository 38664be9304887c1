//===- SelectEntry.cpp - Keeps one function, with every call inlined ------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_SELECTENTRYPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static func::FuncOp findEntry(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> matches;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    names.push_back(function.getSymName());
    if (name.empty() ? function.isPublic() : function.getSymName() == name)
      matches.push_back(function);
  }
  if (matches.size() == 1)
    return matches.front();

  InFlightDiagnostic error = emitError(module.getLoc());
  if (name.empty())
    error << "expected one public function, got " << matches.size()
          << "; choose the entry by name";
  else
    error << "there is no function '" << name << "'";
  if (!names.empty())
    error << " (the module has " << names << ")";
  return nullptr;
}

namespace {
/// Inlines callees before their callers, so that each is flattened once.
struct Flattener {
  LogicalResult flatten(func::FuncOp function) {
    if (!function.getBody().hasOneBlock())
      return emitError(function.getLoc())
             << "function '" << function.getSymName()
             << "' must have one block, got "
             << function.getBody().getBlocks().size();
    if (done.contains(function))
      return success();
    if (!started.insert(function).second)
      return emitError(function.getLoc())
             << "function '" << function.getSymName() << "' is recursive";

    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    for (func::CallOp call : calls) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (failed(flatten(callee)))
        return failure();
      inlineCall(call, callee.front());
    }
    done.insert(function);
    return success();
  }

  static void inlineCall(func::CallOp call, Block &body) {
    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(body.getArguments(), call.getOperands());
    for (Operation &op : body.without_terminator())
      builder.clone(op, mapping);
    for (auto [result, returned] :
         llvm::zip(call.getResults(), body.getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
  }

  SymbolTable symbols;
  DenseSet<Operation *> started = {}, done = {};
};

struct SelectEntry : nn::impl::SelectEntryPassBase<SelectEntry> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    func::FuncOp kept = findEntry(module, entry);
    if (!kept || failed(Flattener{SymbolTable(module)}.flatten(kept)))
      return signalPassFailure();
    kept.setPublic();
    for (auto other : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (other != kept)
        other.erase();
  }
};
} // namespace
