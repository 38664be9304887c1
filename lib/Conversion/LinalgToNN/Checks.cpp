//===- Checks.cpp - Checks what linalg leaves undefined -------------------===//
//
// A kernel cannot fail, so an assertion in a body moves out of it:
//
//   generic { assert %ok; .. }  ->  %all = generic { yield %ok }
//                                   nn.check %all
//                                   generic { .. }
//
//===----------------------------------------------------------------------===//

#include "nn/Conversion/LinalgToNN/LinalgToNN.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CHECKLINALGPASS
#include "nn/Conversion/LinalgToNN/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

namespace {
class LinalgChecker : Kit {
public:
  explicit LinalgChecker(linalg::LinalgOp op)
      : Kit(op.getLoc(), op.getOperation()), op(op), sizes(op.getNumLoops()) {}

  void run() {
    checkExtents();
    for (auto extract : op.getBlock()->getOps<tensor::ExtractOp>())
      assertInRange(extract);
    for (auto assertion :
         llvm::make_early_inc_range(op.getBlock()->getOps<cf::AssertOp>()))
      hoist(assertion);
  }

private:
  void checkExtents();
  void assertInRange(tensor::ExtractOp extract);
  void hoist(cf::AssertOp assertion);
  /// The ops of the body that `value` needs, in order.
  SetVector<Operation *> getSlice(Value value);

  linalg::LinalgOp op;
  /// The extent of each loop.
  Shape sizes;
};
} // namespace

void LinalgChecker::checkExtents() {
  auto require = [&](Value condition, OpOperand &operand, size_t axis) {
    if (!matchPattern(condition, m_One()))
      cf::AssertOp::create(*this, condition,
                           (describeOp(op) + ": extent " + Twine(axis) +
                            " of operand " + Twine(operand.getOperandNumber()) +
                            " does not fit the other operands")
                               .str());
  };
  // The plain indices give the loops their extents, which the others then need.
  for (bool isPlain : {true, false})
    for (OpOperand &operand : op->getOpOperands()) {
      AffineMap map = op.getMatchingIndexingMap(&operand);
      Shape shape = map.getNumResults() ? getShape(operand.get()) : Shape();
      for (auto [axis, index, length] :
           llvm::enumerate(map.getResults(), shape)) {
        auto loop = dyn_cast<AffineDimExpr>(index);
        if (isPlain && loop) {
          Extent &size = sizes[loop.getPosition()];
          if (!size.isStatic() && !size.getValue())
            size = length;
          if (!areKnownEqual(size, length))
            require(isEqual(length, size), operand, axis);
        } else if (!isPlain && !loop && op.hasDynamicShape()) {
          Values last = materialize(
              llvm::map_to_vector(sizes, [](Extent n) { return n - 1; }));
          Extent reach = extent(
              affine::expandAffineExpr(*this, getLoc(), index, last, {}));
          require(scalar(isLess(reach, length)) |
                      scalar(isEqual(product(sizes), 0)),
                  operand, axis);
        }
      }
    }
}

SetVector<Operation *> LinalgChecker::getSlice(Value value) {
  BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  options.omitUsesFromAbove = false;
  options.filter = [&](Operation *step) {
    return step->getBlock() == op.getBlock();
  };
  SetVector<Operation *> slice;
  if (Operation *last = value.getDefiningOp())
    (void)getBackwardSlice(last, &slice, options);
  return slice;
}

/// The values that integer arithmetic allows `value`, the end of `slice`.
static ConstantIntRanges getRange(Value value,
                                  const SetVector<Operation *> &slice) {
  DenseMap<Value, ConstantIntRanges> known;
  auto lookup = [&](Value x) {
    if (APInt number; matchPattern(x, m_ConstantInt(&number)))
      return ConstantIntRanges::constant(number);
    auto found = known.find(x);
    return found != known.end()
               ? found->second
               : ConstantIntRanges::maxRange(
                     ConstantIntRanges::getStorageBitwidth(x.getType()));
  };
  for (Operation *step : slice)
    if (auto inferred = dyn_cast<InferIntRangeInterface>(step);
        inferred && llvm::all_of(step->getOperandTypes(),
                                 [](Type type) { return type.isIntOrIndex(); }))
      inferred.inferResultRanges(
          llvm::map_to_vector(step->getOperands(), lookup),
          [&](Value result, const ConstantIntRanges &range) {
            known.insert({result, range});
          });
  return lookup(value);
}

void LinalgChecker::assertInRange(tensor::ExtractOp extract) {
  auto isData = [&](Value value) {
    return value.getDefiningOp<tensor::ExtractOp>() ||
           (isa<BlockArgument>(value) &&
            value.getParentBlock() == op.getBlock());
  };
  for (auto [axis, index] : llvm::enumerate(extract.getIndices())) {
    SetVector<Operation *> slice = getSlice(index);
    if (!isData(index) && llvm::none_of(slice, [&](Operation *step) {
          return llvm::any_of(step->getOperands(), isData);
        }))
      continue;
    // Whoever clamps an index to a dynamic extent has thought of its range.
    int64_t length = getTensorType(extract.getTensor()).getDimSize(axis);
    ConstantIntRanges range = getRange(index, slice);
    if (range.smin().isNonNegative() &&
        (ShapedType::isStatic(length)
             ? range.smax().slt(length)
             : bool(index.getDefiningOp<arith::MaxSIOp>())))
      continue;
    Extent bound = getShape(extract.getTensor())[axis];
    InsertionGuard guard(*this);
    setInsertionPoint(extract);
    cf::AssertOp::create(*this, isInside(extent(index), bound),
                         describeOp(op) + ": an index is out of range");
  }
}

/// Computes the condition over only the loops that it varies along.
void LinalgChecker::hoist(cf::AssertOp assertion) {
  SetVector<Operation *> slice = getSlice(assertion.getArg());
  SetVector<Value> read;
  read.insert(assertion.getArg());
  Shape shape(sizes.size(), 1);
  for (Operation *step : slice)
    step->walk([&](Operation *inner) {
      read.insert_range(inner->getOperands());
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        shape[index.getDim()] = sizes[index.getDim()];
    });
  SmallVector<OpOperand *> operands;
  for (BlockArgument argument : op.getBlock()->getArguments()) {
    if (!read.contains(argument))
      continue;
    operands.push_back(op.getMatchingOpOperand(argument));
    // What a reduction has summed so far is known only inside it.
    if (op.isDpsInit(operands.back()))
      return;
    for (auto [loop, size] : llvm::enumerate(shape))
      if (op.getMatchingIndexingMap(operands.back()).isFunctionOfDim(loop))
        size = sizes[loop];
  }

  Value holds = tabulate(shape, getI1Type(), [&](ArrayRef<Extent> position) {
    IRMapping mapping;
    for (OpOperand *operand : operands) {
      Value element = operand->get();
      if (isa<TensorType>(element.getType()))
        element = tensor::ExtractOp::create(
            *this, element,
            *affine::expandAffineMap(*this, getLoc(),
                                     op.getMatchingIndexingMap(operand),
                                     materialize(position)));
      mapping.map(op.getMatchingBlockArgument(operand), element);
    }
    for (Operation *step : slice)
      clone(*step, mapping);
    return scalar(mapping.lookupOrDefault(assertion.getArg()));
  });
  CheckOp::create(*this, holds, assertion.getMsg());
  assertion.erase();
}

/// Asserts that a slice lies within `whole`, along each axis that types leave
/// open.
static void checkSlice(OffsetSizeAndStrideOpInterface op, Value whole) {
  Kit b(op.getLoc(), op.getOperation());
  for (auto [axis, extent, start, count, stride] :
       llvm::enumerate(b.getShape(whole), op.getMixedOffsets(),
                       op.getMixedSizes(), op.getMixedStrides())) {
    Extent first = b.extent(start), size = b.extent(count);
    Extent last = first + (size - 1) * b.extent(stride);
    if ((last.isStatic() && extent.isStatic()) ||
        (first.is(0) && b.extent(stride).is(1) && areKnownEqual(size, extent)))
      continue;
    Value isInside =
        b.both(b.isInside(first, extent), b.isInside(last, extent));
    isInside = b.both(isInside, b.isLess(0, size));
    cf::AssertOp::create(
        b, b.createOrFold<arith::OrIOp>(isInside, b.isEqual(size, 0)),
        describeOp(op) + ": the slice leaves axis " + std::to_string(axis));
  }
}

namespace {
struct CheckLinalg : nn::impl::CheckLinalgPassBase<CheckLinalg> {
  void runOnOperation() override {
    getOperation()->walk([](linalg::LinalgOp op) {
      if (op.hasPureTensorSemantics())
        LinalgChecker(op).run();
    });
    getOperation()->walk([](OffsetSizeAndStrideOpInterface op) {
      if (auto insert = dyn_cast<tensor::InsertSliceOp>(*op))
        checkSlice(op, insert.getDest());
      else if (isa<tensor::ExtractSliceOp>(op) &&
               !op->getParentOfType<scf::ForallOp>())
        checkSlice(op, op->getOperand(0));
    });
    eraseDeadOps(getOperation());
  }
};
} // namespace
