// The host program's buffers lie on the device, so it cannot load from them.

#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Access.h"

#include "mlir/IR/Matchers.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_LOWERDEVICEREADSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

/// If `load` only feeds an assertion, the value that lets it pass.
static std::optional<bool> getCheckedValue(memref::LoadOp load) {
  bool expected = true;
  for (Operation *op = load; op->hasOneUse();) {
    op = *op->user_begin();
    if (isa<cf::AssertOp>(op))
      return expected;
    if (!isa<arith::XOrIOp>(op) || !matchPattern(op->getOperand(1), m_One()))
      break;
    expected = !expected;
  }
  return std::nullopt;
}

namespace {
struct LowerDeviceReadsPass
    : impl::LowerDeviceReadsPassBase<LowerDeviceReadsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    HostOp host = TargetAttr::requireGpu(getOperation())
                      ? HostOp::require(getOperation(), HostKind::Run)
                      : nullptr;
    if (!host)
      return signalPassFailure();
    SmallVector<memref::LoadOp> loads;
    WalkResult walk = host.walk([&](Operation *op) -> WalkResult {
      if (isCompute(op) || isa<KernelOp, memref::StoreOp>(op))
        return op->emitOpError(
            "must be outlined before the host's loads are lowered");
      if (auto load = dyn_cast<memref::LoadOp>(op)) {
        if (!hasKnownLayouts(load))
          return load.emitOpError("must read a view of a buffer");
        loads.push_back(load);
      }
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    bool onlyChecks = llvm::all_of(loads, [](memref::LoadOp load) {
      return getCheckedValue(load).has_value();
    });

    for (memref::LoadOp load : loads) {
      Kit b(load.getLoc(), load);
      Value context = BaseOp::create(b, BaseKind::Context, 0);
      auto call = [&](StringRef name, ValueRange arguments, Type result) {
        return callVulkanRuntime(b, symbols, name, arguments, result)
            .getResult(0);
      };
      Access access =
          Access::of(b, load.getMemRef(),
                     b.getMultiDimIdentityMap(load.getIndices().size()));
      int64_t bytes = getStorageBytes(load.getType());
      Value address = OffsetOp::create(
          b, access.buffer,
          (access.at(b.extents(load.getIndices())) * bytes).get(b));
      Value value;
      if (onlyChecks) {
        bool expected = *getCheckedValue(load);
        Value passes =
            call(vulkan::checkFunction,
                 {context, address, b.materialize(expected)}, b.getI32Type());
        value = arith::CmpIOp::create(
            b, arith::CmpIPredicate::eq, passes,
            arith::ConstantIntOp::create(b, expected, 32));
      } else {
        Value bits =
            call(vulkan::readFunction, {context, address, b.materialize(bytes)},
                 b.getI64Type());
        Value healthy =
            call(vulkan::isHealthyFunction, context, b.getI32Type());
        cf::AssertOp::create(b, fromBits(b, healthy, b.getI1Type()),
                             "cannot read from the device");
        value = fromBits(b, bits, load.getType());
      }
      load.replaceAllUsesWith(value);
      load.erase();
    }
  }
};
} // namespace

} // namespace mlir::nn::kernel
