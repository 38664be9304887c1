//===- InsertChecks.cpp - Checks at run time what types cannot ------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/ExtentResolver.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Path.h"

namespace mlir::nn {
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

std::string nn::describeOp(Operation *op) {
  std::string text = op->getName().getStringRef().str();
  if (auto name = op->getLoc()->findInstanceOf<NameLoc>())
    return text + " '" + name.getName().str() + "'";
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    return (text + " at " + llvm::sys::path::filename(place.getFilename()) +
            ":" + Twine(place.getLine()) + ":" + Twine(place.getColumn()))
        .str();
  return text;
}

namespace {
/// Runs shape rules on resolved extents, and asserts their requirements.
class Checker : public ShapeContext {
public:
  Checker(Block &entry)
      : b(entry.getParent()->getLoc(), entry.getParent()->getContext()),
        resolver(b, entry) {}
  ~Checker() override { resolver.eraseUnused(); }

  Shape getShape(Value tensor) override { return resolver.getShape(tensor); }
  Extent getExtent(Value index) override { return resolver.getExtent(index); }

  void check(Operation *op) {
    current = op;
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    checkExtents();
    checkData();
    // Only an error if the op runs, which it may not in a branch.
    if (!getError().empty())
      emitAssert(arith::ConstantIntOp::create(b, 0, 1), getError());
    clearError();
  }

private:
  void checkExtents();
  void checkData();
  void checkRange(Value data, Extent low, Extent high, StringRef what);
  void checkDivisor(Value divisor);
  void emitCheck(Relation relation, Extent actual, Extent expected,
                 const Twine &what) override;
  void emitAssert(Value condition, const Twine &message) {
    cf::AssertOp::create(b, condition,
                         (describeOp(current) + ": " + message).str());
  }

  ImplicitLocOpBuilder b;
  ExtentResolver resolver;
  Operation *current = nullptr;
  /// The requirements that a block has asserted so far.
  DenseSet<std::tuple<Block *, unsigned, Value, Value>> asserted;
};
} // namespace

void Checker::emitCheck(Relation relation, Extent actual, Extent expected,
                        const Twine &what) {
  if (relation == Relation::AtLeast && expected.is(0) &&
      resolver.isNonNegative(actual))
    return;
  Value lhs = resolver.materialize(actual),
        rhs = resolver.materialize(expected);
  auto key =
      std::tuple(b.getBlock(), static_cast<unsigned>(relation), lhs, rhs);
  if (!asserted.insert(key).second)
    return;

  auto equals = [&](Extent other) -> Value {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, lhs,
                                 resolver.materialize(other));
  };
  std::string bound = expected.isStatic()
                          ? std::to_string(expected.getStatic())
                          : "the extent that the other operands imply";
  switch (relation) {
  case Relation::Equal:
    return emitAssert(equals(expected), what + " must be " + bound);
  case Relation::AtLeast:
    return emitAssert(
        arith::CmpIOp::create(b, arith::CmpIPredicate::sge, lhs, rhs),
        what + " must be at least " + bound);
  case Relation::EqualOrOne: {
    Value isOne = equals(1);
    return emitAssert(arith::OrIOp::create(b, isOne, equals(expected)),
                      what + " must be 1 or " + bound);
  }
  case Relation::Multiple:
    return emitAssert(equals(floorDiv(actual, expected) * expected),
                      what + " must be a multiple of " + bound);
  }
}

void Checker::checkExtents() {
  if (auto rule = dyn_cast<ShapeRuleOpInterface>(current))
    (void)rule.applyShapeRule(*this);
  else
    addResult(getShape(current->getOperand(0)), {});

  // A result type may claim more than the operands' types show.
  for (auto [value, result] : llvm::zip(current->getResults(), takeResults()))
    for (auto [axis, claimed] :
         llvm::enumerate(getTensorType(value).getShape()))
      if (ShapedType::isStatic(claimed))
        requireEqual(result.shape[axis], claimed,
                     "extent " + Twine(axis) + " of the result");
}

/// Whether `data` is a constant whose elements all satisfy `predicate`.
static bool isAlways(Value data, function_ref<bool(int64_t)> predicate) {
  std::optional<ConstantData> constant = ConstantData::get(data);
  return constant &&
         llvm::all_of(
             llvm::seq(constant->isSplat() ? 1 : constant->getNumElements()),
             [&](int64_t i) { return predicate(constant->getInteger(i)); });
}

void Checker::checkRange(Value data, Extent low, Extent high, StringRef what) {
  bool isStatic = low.isStatic() && high.isStatic();
  if (isStatic && isAlways(data, [&](int64_t index) {
        return index >= low.getStatic() && index <= high.getStatic();
      }))
    return;

  Type i64 = b.getI64Type();
  auto toTensor = [&](Extent bound) {
    Value number =
        b.createOrFold<arith::IndexCastOp>(i64, resolver.materialize(bound));
    return b.createOrFold<tensor::FromElementsOp>(
        RankedTensorType::get({}, i64), number);
  };
  data = b.createOrFold<CastOp>(data, i64);
  Value above = GreaterEqualOp::create(b, data, toTensor(low));
  Value below = LessEqualOp::create(b, data, toTensor(high));
  std::string message =
      describeOp(current) + ": " + what.str() + " is out of range";
  if (isStatic)
    message += " [" + std::to_string(low.getStatic()) + ", " +
               std::to_string(high.getStatic()) + "]";
  CheckOp::create(b, AndOp::create(b, above, below), message);
}

void Checker::checkDivisor(Value divisor) {
  if (!isIntegerTensor(divisor.getType()) ||
      isAlways(divisor, [](int64_t number) { return number != 0; }))
    return;
  Value zero = createSplat(b, b.getLoc(), getElementType(divisor), 0);
  CheckOp::create(b, NotEqualOp::create(b, divisor, zero),
                  describeOp(current) + ": integer division by zero");
}

void Checker::checkData() {
  auto checkIndices = [&](auto op, int64_t axis) {
    Extent extent = getShape(op.getInput())[axis];
    checkRange(op.getIndices(), 0 - extent, extent - 1, "an index");
  };
  TypeSwitch<Operation *>(current)
      .Case<GatherOp, GatherElementsOp>(
          [&](auto op) { checkIndices(op, op.getAxis()); })
      .Case([&](ScatterOp op) { checkIndices(op, 0); })
      .Case([&](RoiAlignOp op) {
        checkRange(op.getImages(), 0, getShape(op.getInput())[0] - 1,
                   "an image's number");
      })
      .Case([&](EmbeddingOp op) {
        Extent vocabulary = getShape(op.getTable())[op.getOrder().indexOf('C')];
        checkRange(op.getIds(), 0, vocabulary - 1, "an id");
      })
      .Case<DivOp, RemOp, ModOp>([&](auto op) { checkDivisor(op.getRhs()); })
      .Case([&](RecurrentOpInterface op) {
        RecurrentLayer layer = op.getLayer();
        if (layer.lengths)
          checkRange(layer.lengths, 0, getShape(layer.input)[layer.batchMajor],
                     "a sequence length");
      });
}

static bool needsChecks(Operation *op) {
  // Serial code cannot fail, so its casts are checked before it starts.
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return isTensor(cast.getSource().getType()) && isTensor(cast.getType()) &&
           !op->getParentOfType<scf::ExecuteRegionOp>();
  return isa<ShapeRuleOpInterface>(op);
}

namespace {
struct InsertChecks : nn::impl::InsertChecksPassBase<InsertChecks> {
  void runOnOperation() override {
    llvm::MapVector<Operation *, SmallVector<Operation *>> scopes;
    getOperation()->walk([&](Operation *op) {
      if (op != getOperation() && needsChecks(op))
        scopes[op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()]
            .push_back(op);
    });
    for (auto &[scope, ops] : scopes) {
      Checker checker(scope->getRegion(0).front());
      for (Operation *op : ops)
        checker.check(op);
    }
  }
};
} // namespace
