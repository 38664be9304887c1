//===- RaiseAttention.cpp - Finds attention where it is spelled out -------===//
//
// The match starts at the product with the values, and goes back through the
// softmax to the product with the keys. Between them the leading axes may be
// regrouped in any way, as batched products need them.
//
//===----------------------------------------------------------------------===//

#include "Masks.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_RAISEATTENTIONPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// The one number in a constant of floats that enlarges nothing.
static std::optional<double> getSingleNumber(Value value) {
  std::optional<ConstantData> data = ConstantData::get(value);
  if (!data || data->getNumElements() != 1 || !isFloatTensor(value.getType()))
    return std::nullopt;
  return data->getDouble(0);
}

/// Whether `value` is a constant with `number` in every element.
static bool isFilledWith(Value value, double number) {
  std::optional<ConstantData> data = ConstantData::get(value);
  return data && data->isAll(number);
}

/// Returns x if `value` is x times or over a number, and multiplies `factor`.
static Value peelFactor(Value value, double &factor) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<DivOp, MulOp>(op))
    return {};
  for (unsigned side : {1, 0}) {
    Value x = op->getOperand(1 - side);
    std::optional<double> number = getSingleNumber(op->getOperand(side));
    if (number && std::isnormal(*number) && getRank(x) == getRank(value) &&
        (side == 1 || isa<MulOp>(op))) {
      factor *= isa<MulOp>(op) ? *number : 1 / *number;
      return x;
    }
  }
  return {};
}

static bool isAbsorbing(double fill) { return fill <= -1e30; }

namespace {
/// The operands of `nn.attention` that say what is hidden, and what is added.
struct Hiding {
  Value mask, bias;
  std::optional<Extent> lowest, highest;

  bool hidesAny() const { return mask || lowest || highest; }
};

/// Builds one `nn.attention`. What it leaves unused after a failure is dead.
class AttentionBuilder {
public:
  AttentionBuilder(OpKit &b, ExtentProver &prover, MaskAnalysis &masks)
      : b(b), prover(prover), masks(masks) {}

  /// `second` is the product of the shares and the values. Null if it is not.
  Value raise(MatmulOp second);
  /// Finds the bands in the operands of `op`.
  Value refine(AttentionOp op);

private:
  /// What is added to `scores`, or the condition that keeps them.
  struct Term {
    Value scores, operand;
    double factor = 1;
    /// For a condition: what it leaves of the other scores, and its sense.
    std::optional<double> fill = {};
    bool keepsIfTrue = true;
  };
  /// Keys or values, without what was done to them on the way to a product.
  struct Heads {
    Value tensor;
    int64_t group = 1;
    double factor = 1;
  };

  SoftmaxOp findSoftmax(Value shares);
  Value peelGuard(SelectOp select);
  MatmulOp findProduct(Value scores, double factor, int depth);
  bool isRegrouping(Operation *op);
  bool keepsShape(Value from, Value to);

  Shape getLeading(Value x) {
    Shape shape = prover.getShape(x);
    shape.truncate(shape.size() - 2);
    return shape;
  }
  Value spread(Value x, ArrayRef<Extent> leading);
  Value fitTerm(Value x, Value scores);
  Value toHeads(Value x, Extent count);
  Value peelRepeat(TransposeOp transpose, int64_t &group);
  Heads peelHeads(MatmulOp product, bool isKey, bool findsGroups);

  bool addTerm(const Term &term, bool isOutermost, bool isInnermost);
  void hide(const TwoValues &visible, Value scores);
  void addBias(Value bias);
  Value create(Value query, Value key, Value value);

  OpKit &b;
  ExtentProver &prover;
  MaskAnalysis &masks;
  Scoring scoring;
  Hiding hiding;
  /// From the softmax back to the first product.
  SmallVector<Term> terms;
  /// The ops that the result replaces, and whose results nothing else may read.
  SmallVector<Operation *> matched;
  /// What the shares are cleared outside of, if anything.
  Value keptBy;
  Extent batch, heads;
  Type type;
};
} // namespace

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// Whether `op` only regroups the axes before the last two.
bool AttentionBuilder::isRegrouping(Operation *op) {
  return isa_and_present<ReshapeOp, tensor::CastOp>(op) &&
         isTensor(op->getOperand(0).getType()) &&
         prover.endAlike(op->getOperand(0), op->getResult(0), 2);
}

/// Whether an elementwise op takes `from` to `to` without broadcasting it.
bool AttentionBuilder::keepsShape(Value from, Value to) {
  return llvm::equal(getTensorType(from).getShape(),
                     getTensorType(to).getShape(),
                     [](int64_t x, int64_t y) { return (x == 1) == (y == 1); });
}

/// Returns the shares, if `select` clears those that are NaN or blind.
Value AttentionBuilder::peelGuard(SelectOp select) {
  // Keras clears the shares of the hidden keys, with the mask that hid them.
  if (!keptBy && isFilledWith(select.getOnFalse(), 0) &&
      keepsShape(select.getOnTrue(), select)) {
    keptBy = select.getCondition();
    return isa_and_present<SoftmaxOp>(select.getOnTrue().getDefiningOp())
               ? select.getOnTrue()
               : Value();
  }
  Value shares = select.getOnFalse();
  Operation *test = select.getCondition().getDefiningOp();
  if (!isFilledWith(select.getOnTrue(), 0) || !keepsShape(shares, select))
    return {};
  if (isa_and_present<NotEqualOp>(test) && test->getOperand(0) == shares &&
      test->getOperand(1) == shares) {
    scoring.zeroNaN = true;
    matched.push_back(test);
    return shares;
  }
  auto all = dyn_cast_if_present<MinOp>(test);
  auto softmax = shares.getDefiningOp<SoftmaxOp>();
  auto equal = all ? all.getInput().getDefiningOp<EqualOp>() : nullptr;
  if (!softmax || !equal || equal.getLhs() != softmax.getInput() ||
      !isFilledWith(equal.getRhs(), -HUGE_VAL) || !all.getKeepDims() ||
      !keepsShape(shares, equal) ||
      all.getAxes() != ArrayRef(softmax.getAxis()))
    return {};
  scoring.zeroBlind = true;
  matched.append({all, equal});
  return shares;
}

static bool isFloatCast(Operation *op) {
  return isa_and_present<CastOp>(op) &&
         isFloatTensor(op->getOperand(0).getType());
}

SoftmaxOp AttentionBuilder::findSoftmax(Value shares) {
  while (Operation *op = shares ? shares.getDefiningOp() : nullptr) {
    matched.push_back(op);
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      return softmax.getAxis() == getRank(shares) - 1 ? softmax : nullptr;
    if (auto select = dyn_cast<SelectOp>(op))
      shares = peelGuard(select);
    else
      shares =
          isRegrouping(op) || isFloatCast(op) ? op->getOperand(0) : Value();
  }
  return {};
}

/// The softmax takes `factor` times `scores`, apart from the terms so far.
MatmulOp AttentionBuilder::findProduct(Value scores, double factor, int depth) {
  constexpr int deepest = 12;
  Operation *op = scores.getDefiningOp();
  if (!op || depth > deepest)
    return {};
  auto follow = [&](Value operand, double inner,
                    std::optional<Term> term = {}) {
    if (term && (scoring.softCap != 0 || !keepsShape(operand, scores)))
      return MatmulOp();
    MatmulOp product = findProduct(operand, inner, depth + 1);
    if (product)
      matched.push_back(op);
    if (product && term)
      terms.insert(terms.begin(), *term);
    return product;
  };

  if (auto product = dyn_cast<MatmulOp>(op)) {
    scoring.scale = factor;
    matched.push_back(op);
    return product;
  }
  if (isRegrouping(op) || isFloatCast(op))
    return follow(op->getOperand(0), factor);
  if (Value x = peelFactor(scores, factor))
    return follow(x, factor);
  if (isa<TanhOp>(op) && scoring.softCap == 0 && factor > 0) {
    scoring.softCap = factor;
    MatmulOp product = follow(op->getOperand(0), factor);
    scoring.softCap = product ? factor : 0;
    return product;
  }
  for (unsigned side : {0, 1}) {
    MatmulOp product;
    if (isa<AddOp>(op)) {
      product = follow(op->getOperand(side), factor,
                       Term{scores, op->getOperand(1 - side), factor});
    } else if (isa<SelectOp>(op)) {
      std::optional<TwoValues> other = masks.analyze(op->getOperand(2 - side));
      if (other && other->conditions.empty() && other->yes * factor < HUGE_VAL)
        product = follow(
            op->getOperand(1 + side), factor,
            Term{scores, op->getOperand(0), 1, other->yes * factor, side == 0});
    }
    if (product)
      return product;
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Heads
//===----------------------------------------------------------------------===//

/// Broadcasts the axes of `x` before its last two.
Value AttentionBuilder::spread(Value x, ArrayRef<Extent> leading) {
  Shape shape(leading);
  llvm::append_range(shape, ArrayRef<Extent>(prover.getShape(x)).take_back(2));
  bool fits = llvm::equal(
      getTensorType(x).getShape(), shape,
      [](int64_t size, Extent extent) { return (size == 1) == extent.is(1); });
  return fits ? x : b.broadcast(x, shape);
}

/// `x` as [batch, count, its last two axes].
Value AttentionBuilder::toHeads(Value x, Extent count) {
  if (getRank(x) == 4 && count.is(getTensorType(x).getDimSize(1)))
    return x;
  Shape shape = prover.getShape(x);
  return b.reshape(x, {batch, count, shape.end()[-2], shape.back()});
}

/// Takes `x`, which broadcasts to `scores`, to what broadcasts to the op's.
Value AttentionBuilder::fitTerm(Value x, Value scores) {
  Shape leading = getLeading(scores);
  if (getRank(x) <= 2 || (leading.size() == 2 && leading[1].isSameAs(heads)))
    return x;
  Shape own = prover.getShape(x);
  own.insert(own.begin(), getRank(scores) - own.size(), 1);
  // Where the batch and the heads are whole axes, either can stay broadcast.
  size_t cut = leading.size();
  Extent inner = 1;
  while (cut > 0 && leading[cut - 1].isStatic() && !inner.isSameAs(heads))
    inner = inner * leading[--cut];
  Shape shape = {batch, heads, own.end()[-2], own.back()};
  auto keepBroadcast = [&](size_t begin, size_t end, ArrayRef<int> axes) {
    if (!llvm::all_of(ArrayRef(own).slice(begin, end - begin),
                      [](Extent extent) { return extent.is(1); }))
      return;
    std::fill(leading.begin() + begin, leading.begin() + end, 1);
    for (int axis : axes)
      shape[axis] = 1;
  };
  keepBroadcast(0, leading.size(), {0, 1});
  if (inner.isSameAs(heads)) {
    keepBroadcast(0, cut, 0);
    keepBroadcast(cut, leading.size(), 1);
  }
  return b.reshape(spread(x, leading), shape);
}

/// How often `from` repeats each of its matrices in a row to become `to`, or 0
/// if it broadcasts in another way. Both are leading extents.
static int64_t countRepeats(ArrayRef<Extent> from, ArrayRef<Extent> to,
                            function_ref<bool(Extent, Extent)> agree) {
  Shape own(to.size() - from.size(), 1);
  own.append(from.begin(), from.end());
  int64_t repeats = 1;
  for (; !own.empty() && own.back().is(1) && to.back().isStatic();
       to = to.drop_back()) {
    repeats *= to.back().getStatic();
    own.pop_back();
  }
  return llvm::equal(own, to, agree) ? repeats : 0;
}

/// The same transposition, if it is of [batch, tokens, heads, features] whose
/// heads are repeated, but of the heads themselves.
Value AttentionBuilder::peelRepeat(TransposeOp transpose, int64_t &group) {
  ArrayRef<int64_t> permutation = transpose.getPermutation();
  auto merge = transpose.getInput().getDefiningOp<ReshapeOp>();
  auto copies = merge ? merge.getInput().getDefiningOp<BroadcastOp>() : nullptr;
  if (!copies || permutation.size() != 4 || permutation[0] != 0 ||
      permutation[1] != 2 || getRank(copies) != 5 ||
      getRank(copies.getInput()) != 5)
    return {};
  Shape from = prover.getShape(copies.getInput()), to = prover.getShape(copies);
  Extent repeats = std::exchange(to[3], 1);
  if (!repeats.isStatic() || !prover.areEqual(from, to) ||
      !prover.areEqual(prover.getShape(merge),
                       {from[0], from[1], from[2] * repeats, from[4]}))
    return {};
  group *= repeats.getStatic();
  return b.transpose(
      b.reshape(copies.getInput(), {from[0], from[1], from[2], from[4]}),
      permutation);
}

AttentionBuilder::Heads
AttentionBuilder::peelHeads(MatmulOp product, bool isKey, bool findsGroups) {
  Heads result{product.getRhs()};
  Value &x = result.tensor;
  int64_t repeats =
      countRepeats(getLeading(x), getLeading(product),
                   [](Extent a, Extent c) { return a.is(1) == c.is(1); });
  if (findsGroups && repeats)
    result.group = repeats;
  else
    x = spread(x, getLeading(product));

  bool isTransposed = isKey;
  while (Operation *op = x.getDefiningOp()) {
    Value source = isKey ? peelFactor(x, result.factor) : Value();
    if (isRegrouping(op)) {
      source = op->getOperand(0);
    } else if (auto transpose = dyn_cast<TransposeOp>(op)) {
      SmallVector<int64_t> swapped(transpose.getPermutation());
      std::swap(swapped.back(), swapped.end()[-2]);
      if (isIdentityPermutation(swapped)) {
        source = transpose.getInput();
        isTransposed = !isTransposed;
      } else if (findsGroups) {
        source = peelRepeat(transpose, result.group);
      }
    } else if (isa<BroadcastOp>(op) && findsGroups &&
               prover.endAlike(op->getOperand(0), x, 2)) {
      repeats = countRepeats(
          getLeading(op->getOperand(0)), getLeading(x),
          [&](Extent a, Extent c) { return prover.areEqual(a, c); });
      result.group *= repeats ? repeats : 1;
      source = repeats ? op->getOperand(0) : Value();
    }
    if (!source)
      break;
    x = source;
  }
  if (result.group == 0 || heads.getStatic() % result.group != 0)
    return {};
  x = toHeads(x, heads.getStatic() / result.group);
  if (isTransposed)
    x = b.transpose(x, {0, 1, 3, 2});
  return result;
}

//===----------------------------------------------------------------------===//
// Masks and biases
//===----------------------------------------------------------------------===//

void AttentionBuilder::hide(const TwoValues &visible, Value scores) {
  for (const Condition &condition : visible.conditions) {
    if (Value mask = condition.mask) {
      mask = condition.isNegated ? b.build<NotOp>(mask) : mask;
      mask = scores ? fitTerm(mask, scores) : mask;
      hiding.mask = hiding.mask ? b.build<AndOp>(hiding.mask, mask) : mask;
    } else if (condition.isNegated) {
      Extent first = condition.diagonal + 1;
      hiding.lowest = max(first, hiding.lowest.value_or(first));
    } else {
      hiding.highest =
          min(condition.diagonal, hiding.highest.value_or(condition.diagonal));
    }
  }
}

void AttentionBuilder::addBias(Value bias) {
  bias = b.castElements(bias, type);
  hiding.bias = hiding.bias ? b.build<AddOp>(hiding.bias, bias) : bias;
}

bool AttentionBuilder::addTerm(const Term &term, bool isOutermost,
                               bool isInnermost) {
  std::optional<TwoValues> values = masks.analyze(term.operand);
  if (term.fill) {
    // Under other terms, a fill must do the same if it is added.
    if (!isOutermost && *term.fill != -HUGE_VAL &&
        !(isInnermost && isAbsorbing(*term.fill)))
      return false;
    if (!values || !values->orient(term.keepsIfTrue))
      values = TwoValues{{{term.operand, 0, !term.keepsIfTrue}}};
    values->yes = 0;
    values->no = *term.fill;
  }
  if (values && values->orient(0) && term.factor == 1 &&
      values->no < HUGE_VAL) {
    if (values->conditions.empty())
      return true;
    if (!hiding.hidesAny()) {
      scoring.fill = values->no;
      scoring.replace = term.fill && isOutermost && std::isfinite(values->no);
      hide(*values, term.scores);
      return true;
    }
    if (values->no == -HUGE_VAL && scoring.fill == -HUGE_VAL) {
      hide(*values, term.scores);
      return true;
    }
  }

  Value bias = term.operand;
  if (term.fill) {
    Value kept = b.number(term.scores, 0),
          hidden = b.number(term.scores, *term.fill);
    bias = term.keepsIfTrue ? b.build<SelectOp>(bias, kept, hidden)
                            : b.build<SelectOp>(bias, hidden, kept);
  } else if (term.factor != 1) {
    bias = b.build<MulOp>(bias, b.number(bias, term.factor));
  }
  addBias(fitTerm(bias, term.scores));
  return true;
}

Value AttentionBuilder::create(Value query, Value key, Value value) {
  auto get = [&](std::optional<Extent> bound) {
    return bound ? b.materialize(*bound) : Value();
  };
  Value lowest = get(hiding.lowest), highest = get(hiding.highest);
  return b.build<AttentionOp>(query, key, value, hiding.mask, hiding.bias,
                              lowest, highest, scoring);
}

Value AttentionBuilder::raise(MatmulOp second) {
  SoftmaxOp softmax = findSoftmax(second.getLhs());
  MatmulOp first = softmax ? findProduct(softmax.getInput(), 1, 0) : nullptr;
  // With constant operands these are layers, whose weights are better packed.
  if (!first || !isFloatTensor(first.getType()) ||
      ConstantData::get(first.getRhs()) || ConstantData::get(second.getRhs()) ||
      spread(second.getLhs(), getLeading(second)) != second.getLhs())
    return {};
  for (Operation *op : matched)
    for (Operation *user : op->getUsers())
      if ((user != second || op->getResult(0) == second.getRhs()) &&
          !llvm::is_contained(matched, user) && !isOpTriviallyDead(user))
        return {};

  if (keptBy) {
    if (terms.empty() || terms[0].operand != keptBy || !terms[0].keepsIfTrue ||
        terms[0].scores != softmax.getInput() ||
        !Scoring{1, 0, terms[0].fill.value_or(0)}.hidesWholly())
      return {};
    terms[0].fill = -HUGE_VAL;
    scoring.zeroBlind = true;
  }

  // The heads are the static axes at the end of those that the masks see.
  Shape leading = getLeading(terms.empty() ? Value(softmax) : terms[0].scores);
  heads = 1;
  for (bool isFirst = true; !leading.empty() && leading.back().isStatic() &&
                            (isFirst || leading.size() > 1);
       isFirst = false)
    heads = heads * leading.pop_back_val();
  batch = product(leading);
  type = getElementType(softmax);
  if (heads.is(0))
    return {};

  Heads key = peelHeads(first, true, true),
        value = peelHeads(second, false, true);
  if (!key.tensor || !value.tensor || key.group != value.group) {
    key = peelHeads(first, true, false);
    value = peelHeads(second, false, false);
  }
  Value query = spread(first.getLhs(), getLeading(first));
  scoring.scale *= key.factor;
  while (true) {
    if (Value x = peelFactor(query, scoring.scale))
      query = x;
    else if (isRegrouping(query.getDefiningOp()))
      query = query.getDefiningOp()->getOperand(0);
    else
      break;
  }
  for (const Term &term : terms)
    if (!addTerm(term, &term == &terms.front(), &term == &terms.back()))
      return {};

  query = b.castElements(toHeads(query, heads), type);
  key.tensor = b.castElements(key.tensor, type);
  Value y = create(query, key.tensor, b.castElements(value.tensor, type));
  if (getRank(second) != 4 || !heads.is(second.getType().getDimSize(1)))
    y = b.reshape(y, prover.getShape(second));
  return b.castElements(y, getElementType(second));
}

Value AttentionBuilder::refine(AttentionOp op) {
  scoring = op.getScoring();
  hiding.bias = op.getBias();
  if (op.getLowest())
    hiding.lowest = prover.getExtent(op.getLowest());
  if (op.getHighest())
    hiding.highest = prover.getExtent(op.getHighest());
  std::optional<TwoValues> values;
  if (op.getMask()) {
    values = masks.analyze(op.getMask());
    if (!values || !values->orient(1))
      return {};
  } else {
    values = op.getBias() ? masks.analyze(op.getBias()) : std::nullopt;
    if (!values || !values->orient(0) || !(values->no < HUGE_VAL) ||
        (hiding.hidesAny() &&
         (values->no != -HUGE_VAL || scoring.fill != -HUGE_VAL)))
      return {};
    hiding.bias = {};
    scoring.fill = values->no;
    scoring.replace = false;
  }
  hide(*values, Value());
  if (op.getMask() && hiding.mask == op.getMask())
    return {};
  return create(op.getQuery(), op.getKey(), op.getValue());
}

static void raiseAttention(FunctionOpInterface function) {
  SmallVector<Operation *> ops;
  bool hasAny = false;
  function.walk([&](Operation *op) {
    hasAny |= isa<AttentionOp, SoftmaxOp>(op);
    if (isa<AttentionOp, MatmulOp>(op) &&
        op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() == function)
      ops.push_back(op);
  });
  if (!hasAny)
    return;
  OpKit b(function.getLoc(), function.getContext());
  ExtentProver prover(b, function.front());
  MaskAnalysis masks(prover);
  for (Operation *op : ops) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    AttentionBuilder builder(b, prover, masks);
    auto product = dyn_cast<MatmulOp>(op);
    if (Value y = product ? builder.raise(product)
                          : builder.refine(cast<AttentionOp>(op)))
      op->getResult(0).replaceAllUsesWith(
          b.castTo(y, op->getResult(0).getType()));
  }
  eraseDeadOps(function);
}

namespace {
struct RaiseAttention : nn::impl::RaiseAttentionPassBase<RaiseAttention> {
  void runOnOperation() override {
    SmallVector<FunctionOpInterface> functions;
    getOperation()->walk(
        [&](FunctionOpInterface function) { functions.push_back(function); });
    llvm::for_each(functions, raiseAttention);
  }
};
} // namespace
