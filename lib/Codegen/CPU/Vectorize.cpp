// Hands each kernel to its generator.

#include "BodyVectorizer.h"
#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Codegen/Common/Passes.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_VECTORIZEPASS
#include "nn/Codegen/CPU/Passes.h.inc"

int64_t estimateInstructions(Block &body) {
  int64_t total = 0;
  for (Operation &op : body.without_terminator()) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      std::optional<APInt> count = loop.getStaticTripCount();
      total +=
          (count ? count->getLimitedValue(1 << 10) : 16) *
          std::min<int64_t>(estimateInstructions(*loop.getBody()), 1 << 10);
    } else if (isa<math::MathDialect>(op.getDialect())) {
      total += isa<math::AbsFOp, math::AbsIOp>(op) ? 1 : 16;
    } else if (!isa<arith::ConstantOp>(op)) {
      ++total;
    }
  }
  return total;
}

Tail::Tail(ImplicitLocOpBuilder &b, TailOpInterface op)
    : b(b), body(op.getTail().front()), numInputs(op.getTailInputs().size()) {
  SmallVector<Index> symbols = toIndices(b, op.getSymbols());
  Values operands = op.getTailInputs();
  llvm::append_range(operands, op.getOutputs());
  for (auto [operand, map] : llvm::zip_equal(operands, op.getTailMapsArray()))
    accesses.push_back(Access::of(b, operand, map, symbols));
}

void Tail::emit(ArrayRef<Index> position, ValueRange sums, Width width) const {
  BodyVectorizer vectorizer(b, width);
  Values arguments = sums;
  for (const Access &input : ArrayRef(accesses).take_front(numInputs))
    arguments.push_back(vectorizer.load(Pointer::at(b, input, position),
                                        input.strides.back().get(b)));
  for (auto [result, output] :
       llvm::zip_equal(vectorizer.run(body, arguments),
                       ArrayRef(accesses).drop_front(numInputs)))
    Pointer::at(b, output, position)
        .store(b, result, width, output.strides.back().get(b));
}

static void vectorize(const Target &target, func::FuncOp kernel) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.front().getTerminator());
  Operation *last = kernel.front().getTerminator()->getPrevNode();
  if (auto op = dyn_cast_or_null<ContractOp>(last)) {
    (op.isDepthwise() ? emitDepthwise : emitContract)(b, target, op);
    op.erase();
  } else if (auto op = dyn_cast_or_null<WinogradInputOp>(last)) {
    emitWinogradInput(b, target, op);
    op.erase();
  } else if (auto op = dyn_cast_or_null<WinogradOutputOp>(last)) {
    emitWinogradOutput(b, target, op);
    op.erase();
  }
  auto ops = llvm::to_vector(kernel.getOps<linalg::GenericOp>());
  auto rowRank = kernel->getAttrOfType<IntegerAttr>(rowRankAttrName);
  if (!ops.empty() &&
      succeeded(emitGenerics(b, target, ops, rowRank ? rowRank.getInt() : 0)))
    for (linalg::GenericOp op : ops)
      op.erase();
}

namespace {
struct VectorizePass : impl::VectorizePassBase<VectorizePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = lookupTargetFor(getOperation(), targetName, cpu);
    if (failed(target))
      return signalPassFailure();
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kernelAttrName))
        vectorize(*target, function);
  }
};
} // namespace

} // namespace mlir::nn::kernel
