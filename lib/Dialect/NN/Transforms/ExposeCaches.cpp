//===- ExposeCaches.cpp - Makes attention caches the state of a stream ----===//
//
//   %present = nn.concat %past, %rows axis = 2
//
// becomes, with room for the whole context in %cache and its length a state:
//
//   %next = nn.overwrite %cache, %rows axis = 2 offset = %length
//   %present = nn.slice %next axes = [2] starts = [0] ends = [%length + rows]
//
// A merged decoder has an `scf.if` with one such branch, and one for no past.
//
//===----------------------------------------------------------------------===//

#include "ExtentProver.h"
#include "States.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_EXPOSECACHESPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static Value skipCasts(Value value) {
  while (auto cast = value.getDefiningOp<tensor::CastOp>())
    value = cast.getSource();
  return value;
}

/// What `condition` is true for, through ops that keep a truth value.
static Value findFlag(Value condition) {
  while (Operation *op = condition.getDefiningOp()) {
    auto test = dyn_cast<arith::CmpIOp>(op);
    if (test ? test.getPredicate() != arith::CmpIPredicate::ne ||
                   !isZeroInteger(test.getRhs())
             : !isa<arith::ExtUIOp, arith::IndexCastOp, ReshapeOp,
                    tensor::ExtractOp>(op))
      break;
    condition = op->getOperand(0);
  }
  return condition;
}

static SetVector<Value> getValuesRead(Operation *op) {
  SetVector<Value> values(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

/// All that `roots` are computed from, and themselves. With `elementsOnly`, it
/// leaves out the tensors of which only extents are read.
static SetVector<Value> findAncestors(ValueRange roots, bool elementsOnly) {
  SetVector<Value> found(roots.begin(), roots.end());
  for (size_t i = 0; i < found.size(); ++i)
    if (Operation *op = found[i].getDefiningOp();
        op && !(elementsOnly && isa<tensor::DimOp>(op)))
      found.insert_range(getValuesRead(op));
  return found;
}

/// Computes `roots` again, where `b` points, from the arguments of `function`.
static Values recompute(OpBuilder &b, func::FuncOp function, ValueRange roots) {
  SetVector<Value> needed = findAncestors(roots, /*elementsOnly=*/false);
  IRMapping mapping;
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(function.front())))
    if (llvm::any_of(op->getResults(),
                     [&](Value result) { return needed.contains(result); }))
      b.clone(*op, mapping);
  return llvm::map_to_vector(
      roots, [&](Value root) { return mapping.lookupOrDefault(root); });
}

namespace {
/// An argument whose concatenation with new rows is a result.
struct Cache {
  BlockArgument past;
  unsigned result;
  ConcatOp concat;
};

/// An encoder's keys or values.
struct Memo {
  Value computed;
  /// For each axis, the name of the arguments' extent that it has.
  SmallVector<Attribute> dimNames;
  /// In a merged decoder, which has them in its signature.
  BlockArgument argument = {};
  unsigned result = 0;
};

class CacheExposer {
public:
  CacheExposer(func::FuncOp function, int64_t context, bool halves)
      : function(function), end(function.front().getTerminator()),
        b(function.getLoc(), function.getContext()), signature(function),
        context(context), halves(halves) {}

  LogicalResult run();

private:
  StringRef getName(BlockArgument argument) {
    auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                      NNDialect::kNameAttr);
    return name ? name.getValue() : "";
  }
  BlockArgument asArgument(Value value) {
    auto argument = dyn_cast<BlockArgument>(skipCasts(value));
    return argument && argument.getOwner() == &function.front() ? argument
                                                                : nullptr;
  }
  bool isState(BlockArgument argument) {
    return bool(
        function.getArgAttr(argument.getArgNumber(), NNDialect::kStateAttr));
  }
  void setRole(BlockArgument argument, StringRef role) {
    function.setArgAttr(argument.getArgNumber(), NNDialect::kRoleAttr,
                        b.getStringAttr(role));
  }
  SmallVector<Attribute> getDimNames(BlockArgument argument);
  /// What the branch with or without a past yields for a result of the
  /// function.
  OpOperand &getYield(unsigned result, bool hasPast);

  void findCaches();
  void findKeptInputs();
  DenseSet<Value> findChanging(const SetVector<Value> &tokenSources);
  std::optional<Memo> describeMemo(ExtentProver &prover, Value computed);
  void findMemos(ExtentProver &prover, const DenseSet<Value> &changing);
  LogicalResult findMergedMemos(ExtentProver &prover);

  Type getStoredType(Value tensor) {
    return halves && getElementType(tensor).isF32() ? b.getF16Type()
                                                    : getElementType(tensor);
  }
  void countTokens();
  void makeState(BlockArgument argument, unsigned result,
                 ArrayRef<Attribute> dimNames);
  void setResult(BlockArgument state, unsigned result, Value withPast,
                 Value withoutPast);
  Value append(const Cache &cache, Value rows, Extent offset);
  void exposeCache(const Cache &cache);
  void exposeMergedMemo(const Memo &memo);
  void exposeMemos();
  void supplyKeptInputs();

  func::FuncOp function;
  Operation *end;
  OpKit b;
  Signature signature;
  int64_t context;
  bool halves;

  SmallVector<Cache> caches;
  SmallVector<Memo, 0> memos;
  /// What a merged decoder chooses by, if this is one.
  scf::IfOp merged;
  bool hasPastIfTrue = true;
  /// The inputs that the stream supplies, and the one with the new tokens.
  BlockArgument mask, choice, tokens;
  SmallVector<BlockArgument> positions;
  /// The tokens before this call, and in it.
  Extent length, count;
  /// Before this op stands what every other may need.
  Operation *start = nullptr;
};
} // namespace

//===----------------------------------------------------------------------===//
// Finding
//===----------------------------------------------------------------------===//

SmallVector<Attribute> CacheExposer::getDimNames(BlockArgument argument) {
  auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(),
                                                    NNDialect::kDimNamesAttr);
  return names ? SmallVector<Attribute>(names.getValue())
               : SmallVector<Attribute>(getRank(argument), b.getStringAttr(""));
}

OpOperand &CacheExposer::getYield(unsigned result, bool hasPast) {
  scf::YieldOp yield =
      hasPast == hasPastIfTrue ? merged.thenYield() : merged.elseYield();
  return yield->getOpOperand(
      cast<OpResult>(skipCasts(end->getOperand(result))).getResultNumber());
}

void CacheExposer::findCaches() {
  auto add = [&](Value present, unsigned result) {
    auto concat = skipCasts(present).getDefiningOp<ConcatOp>();
    BlockArgument past = concat && concat->getNumOperands() == 2
                             ? asArgument(concat->getOperand(0))
                             : nullptr;
    if (!past || isState(past) ||
        !getTensorType(past).isDynamicDim(concat.getAxis()) ||
        llvm::any_of(caches,
                     [&](const Cache &cache) { return cache.past == past; }))
      return false;
    caches.push_back({past, result, concat});
    return true;
  };
  for (auto [result, value] : llvm::enumerate(end->getOperands()))
    add(value, result);
  if (!caches.empty())
    return;
  for (auto [result, value] : llvm::enumerate(end->getOperands())) {
    auto branch = skipCasts(value).getDefiningOp<scf::IfOp>();
    if (!branch || (!caches.empty() && branch != merged))
      continue;
    merged = branch;
    choice = asArgument(findFlag(branch.getCondition()));
    for (bool ifTrue : {true, false}) {
      hasPastIfTrue = caches.empty() ? ifTrue : hasPastIfTrue;
      if (choice && add(getYield(result, /*hasPast=*/true).get(), result))
        break;
    }
  }
}

// No structure tells these from other inputs, but exporters agree on the names.
void CacheExposer::findKeptInputs() {
  for (StringRef prefix : {"decoder_", ""}) {
    for (BlockArgument argument : function.getArguments()) {
      StringRef name = getName(argument);
      if (!name.consume_front(prefix))
        continue;
      if (name == "attention_mask" && getRank(argument) == 2)
        mask = argument;
      if ((name == "position_ids" && getRank(argument) == 2) ||
          (name == "cache_position" && getRank(argument) == 1))
        positions.push_back(argument);
    }
    if (mask)
      return;
  }
}

/// The values that may differ from one call of a stream to the next.
DenseSet<Value>
CacheExposer::findChanging(const SetVector<Value> &tokenSources) {
  DenseSet<Value> changing(llvm::from_range, positions);
  for (BlockArgument argument : function.getArguments())
    if (tokenSources.contains(argument) || isState(argument) ||
        function.getArgAttr(argument.getArgNumber(), NNDialect::kSeedAttr))
      changing.insert(argument);
  for (const Cache &cache : caches)
    changing.insert(cache.past);
  for (Operation &op : function.front()) {
    auto dim = dyn_cast<tensor::DimOp>(op);
    bool isBatch = dim && asArgument(dim.getSource()) &&
                   getRank(dim.getSource()) > 1 && dim.getConstantIndex() == 0;
    if (!isBatch && llvm::any_of(getValuesRead(&op),
                                 [&](Value x) { return changing.contains(x); }))
      changing.insert_range(op.getResults());
  }
  return changing;
}

/// Nothing unless the caller can tell the extents from those of its inputs.
std::optional<Memo> CacheExposer::describeMemo(ExtentProver &prover,
                                               Value computed) {
  Memo memo{computed, {}};
  SetVector<Value> sources = findAncestors(computed, /*elementsOnly=*/true);
  auto findName = [&](Extent extent) -> Attribute {
    for (BlockArgument argument : function.getArguments())
      for (auto [axis, own] : llvm::enumerate(sources.contains(argument)
                                                  ? prover.getShape(argument)
                                                  : Shape())) {
        if (!prover.areEqual(own, extent))
          continue;
        SmallVector<Attribute> names = getDimNames(argument);
        if (cast<StringAttr>(names[axis]).empty())
          names[axis] = b.getStringAttr(
              "input" + Twine(argument.getArgNumber()) + "_axis" + Twine(axis));
        function.setArgAttr(argument.getArgNumber(), NNDialect::kDimNamesAttr,
                            b.getArrayAttr(names));
        return names[axis];
      }
    return {};
  };
  for (auto [size, extent] :
       llvm::zip(getTensorType(computed).getShape(), prover.getShape(computed)))
    if (!memo.dimNames.emplace_back(ShapedType::isStatic(size)
                                        ? b.getStringAttr("")
                                        : findName(extent)))
      return std::nullopt;
  return memo;
}

void CacheExposer::findMemos(ExtentProver &prover,
                             const DenseSet<Value> &changing) {
  SetVector<Value> found;
  for (AttentionOp op : function.getOps<AttentionOp>()) {
    if (!changing.contains(op.getQuery()) || changing.contains(op.getKey()) ||
        changing.contains(op.getValue()))
      continue;
    found.insert_range(ArrayRef<Value>{op.getKey(), op.getValue()});
    // Then that mask is the encoder's.
    for (Value term : Values{op.getMask(), op.getBias()})
      if (term && findAncestors(term, /*elementsOnly=*/true).contains(mask))
        mask = nullptr;
  }
  for (Value computed : found) {
    SetVector<Value> sources = findAncestors(computed, /*elementsOnly=*/true);
    bool isWork = llvm::any_of(sources, [](Value x) {
      return isa_and_present<LinearOp, MatmulOp, TensordotOp>(
          x.getDefiningOp());
    });
    if (!isWork || (mask && sources.contains(mask)))
      continue;
    if (std::optional<Memo> memo = describeMemo(prover, computed))
      memos.push_back(*memo);
  }
}

// One branch computes them and the other takes them, so only their names, such
// as "present.0.encoder.key" and "past_key_values.0.encoder.key", pair them.
LogicalResult CacheExposer::findMergedMemos(ExtentProver &prover) {
  for (auto [result, value] : llvm::enumerate(end->getOperands())) {
    auto name =
        function.getResultAttrOfType<StringAttr>(result, NNDialect::kNameAttr);
    StringRef suffix = name ? name.getValue().split('.').second : "";
    const auto *argument =
        llvm::find_if(function.getArguments(), [&](BlockArgument each) {
          return getName(each).split('.').second == suffix;
        });
    if (suffix.empty() || argument == function.getArguments().end() ||
        skipCasts(value).getDefiningOp() != merged ||
        llvm::any_of(caches, [&](const Cache &cache) {
          return cache.past == *argument;
        }))
      continue;
    Value computed = skipCasts(getYield(result, /*hasPast=*/false).get());
    std::optional<Memo> memo = describeMemo(prover, computed);
    if (!memo ||
        failed(verifyCompatibleShape(computed.getType(), argument->getType())))
      return refuseToStream(function)
             << "the inputs' extents do not give those of '" << name.getValue()
             << "'";
    memo->argument = *argument;
    memo->result = result;
    memos.push_back(*memo);
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

void CacheExposer::countTokens() {
  Type i64 = b.getI64Type();
  BlockArgument state =
      signature.addState(RankedTensorType::get({}, i64), "length");
  setRole(state, NNDialect::kLengthRole);
  b.setInsertionPointToStart(&function.front());
  if (!count.isStatic())
    count = b.extent(recompute(b, function, count.getValue())[0]);
  else
    count = count.getStatic();
  Scalar given = b.read(state, {});
  cf::AssertOp::create(b, given.isWithin(given.like(context + 1)),
                       "the stream's length must be from 0 to " +
                           std::to_string(context));
  // The clamp is what bounds the workspace.
  length = min(max(b.extent(Value(given.to(b.getIndexType()))), 0), context);
  cf::AssertOp::create(
      b, b.isLess(length + count, context + 1),
      "the stream's cache is full: it has room for " + std::to_string(context) +
          " tokens; reset or rewind it, or compile with a larger --context");
  Value next = b.toTensor(b.index(length + count).to(i64));
  signature.setNext(state, next);
  start = &*b.getInsertionPoint();
}

void CacheExposer::makeState(BlockArgument argument, unsigned result,
                             ArrayRef<Attribute> dimNames) {
  signature.pair(argument, result);
  setRole(argument, NNDialect::kCacheRole);
  function.setArgAttr(argument.getArgNumber(), NNDialect::kDimNamesAttr,
                      b.getArrayAttr(dimNames));
  function.setResultAttr(result, NNDialect::kDimNamesAttr,
                         b.getArrayAttr(dimNames));
}

void CacheExposer::setResult(BlockArgument state, unsigned result,
                             Value withPast, Value withoutPast) {
  if (!merged)
    return signature.setNext(state, withPast);
  getYield(result, true).set(withPast);
  getYield(result, false).set(withoutPast);
  Value joined = skipCasts(end->getOperand(result));
  joined.setType(state.getType());
  signature.setNext(state, joined);
}

Value CacheExposer::append(const Cache &cache, Value rows, Extent offset) {
  ConcatOp concat = cache.concat;
  Shape shape = b.getShape(rows), room = b.getShape(cache.past);
  room[concat.getAxis()] = count;
  for (auto [own, wanted] : llvm::zip_equal(shape, room))
    cf::AssertOp::create(
        b, b.isEqual(own, wanted),
        ("the new rows do not fit the cache '" + getName(cache.past) + "'")
            .str());
  rows = b.castElements(rows, getElementType(cache.past));
  return b.castTo(b.build<OverwriteOp>(cache.past, rows, concat.getAxis(),
                                       b.materialize(offset)),
                  cache.past.getType());
}

void CacheExposer::exposeCache(const Cache &cache) {
  BlockArgument past = cache.past;
  ConcatOp concat = cache.concat;
  int64_t axis = concat.getAxis();
  RankedTensorType type = getTensorType(past);
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = context;
  SmallVector<Attribute> names = getDimNames(past);
  names[axis] = b.getStringAttr("");
  makeState(past, cache.result, names);
  auto uses = llvm::to_vector(llvm::make_pointer_range(past.getUses()));
  past.setType(RankedTensorType::get(shape, getStoredType(past)));

  auto read = [&](Value stored, Extent rows, Type as) {
    Value part = b.build<SliceOp>(stored, ArrayRef(axis), b.getMixed({0}),
                                  b.getMixed({rows}), ArrayRef<int64_t>{1});
    return b.castTo(b.castElements(part, type.getElementType()), as);
  };
  b.setLoc(concat.getLoc());
  b.setInsertionPoint(start);
  Value before = read(past, length, type);
  for (OpOperand *use : uses) {
    auto dim = dyn_cast<tensor::DimOp>(use->getOwner());
    if (dim && dim.getConstantIndex() == axis)
      dim.replaceAllUsesWith(b.materialize(length));
    else if (!dim || !dim.getConstantIndex())
      use->set(before);
  }
  b.setInsertionPoint(concat);
  Value updated = append(cache, concat->getOperand(1), length), first;
  concat.replaceAllUsesWith(read(updated, length + count, concat.getType()));
  if (merged) {
    OpOperand &yield = getYield(cache.result, /*hasPast=*/false);
    b.setInsertionPoint(yield.getOwner());
    first = append(cache, yield.get(), 0);
  }
  setResult(past, cache.result, updated, first);
}

void CacheExposer::exposeMergedMemo(const Memo &memo) {
  BlockArgument state = memo.argument;
  RankedTensorType type = getTensorType(state);
  makeState(state, memo.result, memo.dimNames);
  auto uses = llvm::to_vector(llvm::make_pointer_range(state.getUses()));
  state.setType(getTensorType(memo.computed).clone(getStoredType(state)));
  for (OpOperand *use : uses) {
    b.setInsertionPoint(use->getOwner());
    use->set(b.castTo(b.castElements(state, type.getElementType()), type));
  }
  b.setInsertionPoint(getYield(memo.result, /*hasPast=*/false).getOwner());
  setResult(state, memo.result, state,
            b.castElements(memo.computed, getElementType(state)));
}

void CacheExposer::exposeMemos() {
  Values computed, states;
  for (const Memo &memo : memos) {
    BlockArgument state = signature.addState(
        getTensorType(memo.computed).clone(getStoredType(memo.computed)),
        "encoded" + Twine(states.size()));
    setRole(state, NNDialect::kCacheRole);
    function.setArgAttr(state.getArgNumber(), NNDialect::kDimNamesAttr,
                        b.getArrayAttr(memo.dimNames));
    computed.push_back(memo.computed);
    states.push_back(state);
  }
  b.setInsertionPoint(start);
  auto once = scf::IfOp::create(b, ValueRange(states).getTypes(),
                                b.isEqual(length, 0), /*withElseRegion=*/true);
  b.setInsertionPointToStart(once.elseBlock());
  scf::YieldOp::create(b, states);
  b.setInsertionPointToStart(once.thenBlock());
  Values fresh = recompute(b, function, computed);
  for (auto [value, state] : llvm::zip_equal(fresh, states))
    value = b.castElements(value, getElementType(state));
  scf::YieldOp::create(b, fresh);
  b.setInsertionPointAfter(once);
  for (auto [value, state, kept] :
       llvm::zip_equal(computed, states, once.getResults())) {
    signature.setNext(cast<BlockArgument>(state), kept);
    value.replaceAllUsesWith(b.castElements(kept, getElementType(value)));
  }
}

void CacheExposer::supplyKeptInputs() {
  b.setInsertionPoint(start);
  BitVector erased(function.getNumArguments());
  auto supply = [&](BlockArgument argument, Value value,
                    ArrayRef<Extent> shape) {
    value = b.broadcast(b.castElements(value, getElementType(argument)), shape);
    // A pinned extent would have to be that of every step.
    for (auto [size, extent] :
         llvm::zip(getTensorType(argument).getShape(), shape))
      if (ShapedType::isStatic(size))
        cf::AssertOp::create(
            b, b.isEqual(extent, size),
            ("'" + getName(argument) +
             "' has a fixed extent that does not fit this step")
                .str());
    argument.replaceAllUsesWith(tensor::CastOp::create(
        b, argument.getType(),
        b.castTo(value, getTensorType(value).clone(SmallVector<int64_t>(
                            shape.size(), ShapedType::kDynamic)))));
    erased.set(argument.getArgNumber());
  };
  Extent batch = b.getShape(tokens)[0];
  if (mask)
    supply(mask, b.number(mask, 1), {batch, length + count});
  for (BlockArgument argument : positions) {
    Value steps = b.build<IotaOp>(b.getMixed({count}), 0, b.getI64Type());
    supply(
        argument,
        b.build<AddOp>(steps, b.toTensor(b.index(length).to(b.getI64Type()))),
        ArrayRef<Extent>{batch, count}.take_back(getRank(argument)));
  }
  if (merged) {
    Scalar isFirst = b.scalar(b.isEqual(length, 0)),
           flag = hasPastIfTrue ? !isFirst : isFirst;
    merged.getConditionMutable().set(flag);
    supply(choice, b.toTensor(flag), Shape(getRank(choice), 1));
  }
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     end->getOperandTypes()));
  (void)function.eraseArguments(erased);
}

LogicalResult CacheExposer::run() {
  findCaches();
  if (caches.empty())
    return refuseToStream(function)
           << "--context needs a cache, which is an input with a "
              "dynamic extent whose concatenation with new rows is an output";
  findKeptInputs();
  ConcatOp first = llvm::min_element(caches, [](Cache x, Cache y) {
                     return x.concat->getBlock() == y.concat->getBlock() &&
                            x.concat->isBeforeInBlock(y.concat);
                   })->concat;
  SetVector<Value> sources =
      findAncestors(first->getOperand(1), /*elementsOnly=*/true);
  auto isKept = [&](BlockArgument argument) {
    return argument == mask || llvm::is_contained(positions, argument) ||
           llvm::any_of(caches, [&](const Cache &cache) {
             return cache.past == argument;
           });
  };
  ExtentProver prover(b, function.front());
  Extent rows = prover.getShape(first->getOperand(1))[first.getAxis()];
  // An extent that the caller still passes. Each append checks the choice.
  SetVector<Value> read =
      rows.isStatic() ? SetVector<Value>()
                      : findAncestors(rows.getValue(), /*elementsOnly=*/true);
  auto follows = [&](Extent extent) {
    return llvm::any_of(read, [&](Value x) {
      return x.getDefiningOp<tensor::DimOp>() &&
             prover.areEqual(prover.getExtent(x), extent);
    });
  };
  bool isProven = false;
  for (BlockArgument argument : function.getArguments())
    if (sources.contains(argument) && !isKept(argument) && !isState(argument))
      for (Extent extent : prover.getShape(argument)) {
        bool isEqual = prover.areEqual(extent, rows);
        if (isProven ||
            !(isEqual || (!tokens && (rows.isStatic() || follows(extent)))))
          continue;
        isProven = isEqual;
        tokens = argument;
        count = rows.isStatic() ? rows : extent;
      }
  if (!tokens)
    return refuseToStream(function)
           << "no input's extent is the number of new rows in its cache";
  if (merged && failed(findMergedMemos(prover)))
    return failure();
  if (!merged)
    findMemos(prover, findChanging(sources));

  for (const Memo &memo : memos)
    for (Value source : findAncestors(memo.computed, /*elementsOnly=*/true))
      if (BlockArgument argument = asArgument(source);
          argument && !sources.contains(argument))
        setRole(argument, NNDialect::kOnceRole);
  countTokens();
  if (!merged && !memos.empty())
    exposeMemos();
  for (const Cache &cache : caches)
    exposeCache(cache);
  for (const Memo &memo : memos)
    if (merged)
      exposeMergedMemo(memo);
  supplyKeptInputs();
  eraseDeadOps(function);
  return success();
}

namespace {
struct ExposeCaches : nn::impl::ExposeCachesPassBase<ExposeCaches> {
  using Base::Base;

  void runOnOperation() override {
    if (context < 1 || context > kLongestContext) {
      emitError(getOperation()->getLoc(), "the context must be from 1 to ")
          << kLongestContext;
      return signalPassFailure();
    }
    getOperation()->walk([&](func::FuncOp function) {
      if (!function.isExternal() &&
          (failed(Signature(function).check()) ||
           failed(CacheExposer(function, context, halves).run())))
        signalPassFailure();
    });
  }
};
} // namespace
