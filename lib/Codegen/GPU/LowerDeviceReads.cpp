// The host program's buffers lie on the device, so it cannot load from them.

#include "PassDetail.h"

#include "nn/Codegen/Common/Access.h"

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
    auto host = symbols.lookup<func::FuncOp>(runFunctionName);
    if (!host)
      return;
    SmallVector<memref::LoadOp> loads;
    host.walk([&](memref::LoadOp load) { loads.push_back(load); });
    bool onlyChecks = llvm::all_of(loads, [](memref::LoadOp load) {
      return getCheckedValue(load).has_value();
    });

    for (memref::LoadOp load : loads) {
      ImplicitLocOpBuilder b(load.getLoc(), load);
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
          (access.at(b, toIndices(b, load.getIndices())) * bytes).get(b));
      Value value;
      if (onlyChecks) {
        bool expected = *getCheckedValue(load);
        Value passes =
            call(vulkan::checkFunction,
                 {context, address, Index(expected).get(b)}, b.getI32Type());
        value = arith::CmpIOp::create(
            b, arith::CmpIPredicate::eq, passes,
            arith::ConstantIntOp::create(b, expected, 32));
      } else {
        Value bits =
            call(vulkan::readFunction, {context, address, Index(bytes).get(b)},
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
