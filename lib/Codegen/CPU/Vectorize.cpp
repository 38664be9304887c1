// Hands each kernel to its generator.
//
// Ops are replaced where they stand: at the top of a kernel they bring their
// own parallel loop, and within a tile they run on that tile's thread.

#include "BodyVectorizer.h"
#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Rows.h"
#include "nn/Support/Halves.h"

#include "mlir/IR/Threading.h"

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

bool hasLongChain(Block &body) {
  return llvm::any_of(body, [](Operation &op) {
    return isa<math::ExpOp, math::ExpM1Op, math::TanhOp, math::ErfOp,
               math::ErfcOp, math::LogOp, math::Log1pOp>(op) &&
           op.getResult(0).getType().isF32();
  });
}

Tail::Tail(Kit &b, TailOpInterface op)
    : b(b), body(op.getTail().front()), numInputs(op.getTailInputs().size()) {
  Shape symbols = b.extents(op.getSymbols());
  Values operands = op.getTailInputs();
  llvm::append_range(operands, op.getOutputs());
  for (auto [operand, map] : llvm::zip_equal(operands, op.getTailMapsArray()))
    accesses.push_back(Access::of(b, operand, map, symbols));
}

int64_t Tail::chooseLanes(int64_t lanes, Extent columns) const {
  Type stored = accesses.back().elementType;
  bool isSmall = stored.isInteger(8) || stored.isInteger(16);
  return isSmall && columns.getStaticOr(1) % (2 * lanes) == 0 ? 2 * lanes
                                                              : lanes;
}

void Tail::emit(ArrayRef<Extent> position, ValueRange sums, Width width) const {
  BodyVectorizer vectorizer(b, width);
  Values arguments = sums;
  for (const Access &input : ArrayRef(accesses).take_front(numInputs))
    arguments.push_back(
        vectorizer.load(Pointer::at(input, position), input.strides.back()));
  for (auto [result, output] :
       llvm::zip_equal(vectorizer.run(body, arguments),
                       ArrayRef(accesses).drop_front(numInputs)))
    Pointer::at(output, position)
        .store(b, result, width, output.strides.back());
}

int64_t Tail::countTogether() const {
  bool hasOneSum = body.getNumArguments() == numInputs + 1;
  return hasOneSum && hasLongChain(body) ? 4 : 1;
}

void Tail::emitTogether(ArrayRef<Shape> positions, ArrayRef<Value> sums) const {
  int64_t lanes = cast<VectorType>(sums[0].getType()).getNumElements();
  Values arguments = {concatenate(b, sums)};
  for (const Access &input : ArrayRef(accesses).take_front(numInputs))
    arguments.push_back(concatenate(
        b, llvm::map_to_vector(positions, [&](const Shape &position) {
          return Pointer::at(input, position)
              .load(b, lanes, input.strides.back());
        })));
  BodyVectorizer vectorizer(b, lanes * int64_t(sums.size()));
  for (auto [result, output] :
       llvm::zip_equal(vectorizer.run(body, arguments),
                       ArrayRef(accesses).drop_front(numInputs)))
    for (auto [i, position] : llvm::enumerate(positions)) {
      auto own =
          llvm::to_vector(llvm::seq<int64_t>(i * lanes, (i + 1) * lanes));
      Pointer::at(output, position)
          .store(b, vector::ShuffleOp::create(b, result, result, own), lanes,
                 output.strides.back());
    }
}

/// Replaces an op that is not a generic.
static LogicalResult emitProduct(CpuAttr cpu, Operation *op) {
  if (auto tail = dyn_cast<TailOpInterface>(op);
      tail && !BodyVectorizer::canRun(tail.getTail().front(), std::nullopt))
    return op->emitOpError("has a tail that cannot run on vectors");
  // A tail reads through any layout.
  OperandRange dense = op->getOperands().take_front(isa<ContractOp>(op) ? 0
                                                    : isa<WinogradOutputOp>(op)
                                                        ? 1
                                                        : op->getNumOperands());
  if (llvm::any_of(dense, [](Value x) {
        return isa<MemRefType>(x.getType()) && !x.getDefiningOp<ViewOp>();
      }))
    return op->emitOpError("cannot work on subviews");
  Kit b(op->getLoc(), op);
  if (auto input = dyn_cast<WinogradInputOp>(op))
    emitWinogradInput(b, cpu, input);
  else if (auto output = dyn_cast<WinogradOutputOp>(op))
    emitWinogradOutput(b, cpu, output);
  else if (auto weights = dyn_cast<WinogradWeightsOp>(op))
    emitWinogradWeights(b, cpu, weights);
  else if (!op->hasAttr(scheduleAttrName))
    return op->emitOpError("has no schedule; --nnk-schedule-cpu chooses one");
  else if (auto attend = dyn_cast<AttendOp>(op))
    emitAttention(b, cpu, attend);
  else if (auto contract = cast<ContractOp>(op);
           failed((contract.isDepthwise() ? emitDepthwise
                                          : emitContract)(b, cpu, contract)))
    return failure();
  op->erase();
  return success();
}

static void replaceGenerics(ArrayRef<linalg::GenericOp> ops, unsigned rowRank) {
  linalg::GenericOp last = ops.back();
  Kit b(last.getLoc(), last);
  if (succeeded(emitGenerics(b, ops, rowRank)))
    for (linalg::GenericOp op : ops)
      op.erase();
}

/// Without an instruction for it, LLVM would make a call for each lane.
static void expandWidening(arith::ExtFOp op) {
  auto type = dyn_cast<VectorType>(op.getIn().getType());
  if (!type || !type.getElementType().isF16())
    return;
  Kit b(op.getLoc(), op);
  Scalar bits = b.scalar(
      arith::BitcastOp::create(b, type.clone(b.getI16Type()), op.getIn()));
  op.replaceAllUsesWith(
      Value(widenBits(b, bits.asUnsigned().to(b.getI32Type()), b.getF16Type())
                .to(getElementTypeOrSelf(op.getOut()))));
  op.erase();
}

static LogicalResult vectorize(CpuAttr cpu, FuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (isCompute(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (!hasKnownLayouts(op))
      return op->emitOpError(
          "must be on views of buffers, with all their extents");
  if (std::optional<unsigned> rowRank = kernel.getRowRank();
      rowRank && !ops.empty()) {
    auto generics = llvm::to_vector(kernel.getOps<linalg::GenericOp>());
    if (generics.size() != ops.size())
      return kernel.emitOpError(
          "goes row by row, so its ops must be at its top");
    replaceGenerics(generics, *rowRank);
    ops.clear();
  }
  // In a loop over tiles, each op has its own turn.
  for (Operation *op : ops) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      replaceGenerics(generic, 0);
    else if (failed(emitProduct(cpu, op)))
      return failure();
  }
  if (!cpu.getConvertsHalves())
    kernel.walk(expandWidening);
  return success();
}

namespace {
struct VectorizePass : impl::VectorizePassBase<VectorizePass> {
  void runOnOperation() override {
    CpuAttr cpu = TargetAttr::requireCpu(getOperation());
    if (!cpu)
      return signalPassFailure();
    if (failed(failableParallelForEach(
            &getContext(), llvm::to_vector(getOperation().getOps<FuncOp>()),
            [&](FuncOp kernel) { return vectorize(cpu, kernel); })))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
