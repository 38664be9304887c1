// Cuts a long host function into parts, because LLVM takes more than linear
// time on one function with thousands of calls and live offsets.
//
// Parts pass each other nothing. Each repeats the pure ops that it needs, and a
// value with an effect behind it keeps all its users in one part.

#include "PassDetail.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SPLITHOSTPASS
#include "nn/Codegen/Host/Passes.h.inc"

static bool isRecomputable(Operation *op) {
  return isPure(op) && op->getNumRegions() == 0;
}

/// Calls `visit` on `op`, after the pure ops that it needs and `seen` lacks.
static void visitWithOperands(Operation *root, DenseSet<Operation *> &seen,
                              function_ref<void(Operation *)> visit) {
  // A chain of offsets may be too long for recursion.
  SmallVector<std::pair<Operation *, bool>> stack = {{root, false}};
  while (!stack.empty()) {
    auto [op, isReady] = stack.pop_back_val();
    if (isReady) {
      visit(op);
      continue;
    }
    if (!seen.insert(op).second)
      continue;
    stack.emplace_back(op, true);
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    for (Value value : used)
      if (isRecomputable(value.getDefiningOp()))
        stack.emplace_back(value.getDefiningOp(), false);
  }
}

/// The ops with effects, in runs that pass each other no value.
static SmallVector<SmallVector<Operation *>> formParts(Block &body,
                                                       size_t partSize) {
  // The last op with effects that needs each op's results.
  DenseMap<Operation *, unsigned> neededUntil;
  unsigned time = body.getOperations().size();
  for (Operation &op : llvm::reverse(body)) {
    unsigned until = isRecomputable(&op) ? 0 : time;
    for (Operation *user : op.getUsers()) {
      user = body.findAncestorOpInBlock(*user);
      until = std::max(until, neededUntil.lookup(user));
    }
    neededUntil[&op] = until;
    --time;
  }
  SmallVector<SmallVector<Operation *>> parts;
  unsigned busyUntil = 0;
  for (Operation &op : body.without_terminator()) {
    ++time;
    if (isRecomputable(&op))
      continue;
    if (parts.empty() || (parts.back().size() >= partSize && busyUntil < time))
      parts.emplace_back();
    parts.back().push_back(&op);
    busyUntil = std::max(busyUntil, neededUntil.lookup(&op));
  }
  return parts;
}

static void split(HostOp host, size_t partSize) {
  auto parts = formParts(host.front(), partSize);
  if (parts.size() < 2)
    return;
  SmallVector<HostOp> functions;
  for (auto [number, ops] : llvm::enumerate(parts)) {
    Kit b(host.getLoc(), host);
    auto part = HostOp::create(b, host.getKind(),
                               (host.getName() + "_" + Twine(number)).str(),
                               /*part=*/true);
    functions.push_back(part);
    b.createBlock(&part.getBody());
    IRMapping mapping;
    DenseSet<Operation *> seen;
    for (Operation *op : ops)
      visitWithOperands(op, seen,
                        [&](Operation *needed) { b.clone(*needed, mapping); });
    ReturnOp::create(b);
  }
  host.front().dropAllReferences();
  host.front().clear();
  Kit b(host.getLoc(), host.getBody());
  for (HostOp part : functions)
    CallOp::create(b, part.getSymName());
  ReturnOp::create(b);
}

namespace {
struct SplitHostPass : impl::SplitHostPassBase<SplitHostPass> {
  using Base::Base;

  void runOnOperation() override {
    for (HostKind kind : {HostKind::Shapes, HostKind::Run}) {
      HostOp host = HostOp::find(getOperation(), kind);
      if (host && !host.getOps<CallOp>().empty())
        continue;
      if (!HostOp::require(getOperation(), kind))
        return signalPassFailure();
      split(host, partSize);
    }
  }
};
} // namespace

} // namespace mlir::nn::kernel
