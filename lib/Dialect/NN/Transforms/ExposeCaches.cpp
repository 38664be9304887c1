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

#include "Decoder.h"
#include "States.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_EXPOSECACHESPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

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
class CacheExposer : Decoder {
public:
  CacheExposer(Decoder decoder, OpKit &b, int64_t context, bool halves)
      : Decoder(std::move(decoder)), b(b), signature(function),
        context(context), halves(halves) {}

  void run();

private:
  void setRole(BlockArgument argument, StringRef role) {
    function.setArgAttr(argument.getArgNumber(), NNDialect::kRoleAttr,
                        b.getStringAttr(role));
  }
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

  OpKit &b;
  Signature signature;
  int64_t context;
  bool halves;

  /// The tokens before this call.
  Extent length;
  /// Before this op stands what every other may need.
  Operation *start = nullptr;
};
} // namespace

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
  Value joined = skipCasts(getReturn()->getOperand(result));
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
                                     getReturn()->getOperandTypes()));
  (void)function.eraseArguments(erased);
}

void CacheExposer::run() {
  for (BlockArgument argument : readOnce)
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
}

static LogicalResult exposeCaches(func::FuncOp function, int64_t context,
                                  bool halves) {
  if (failed(Signature(function).check()))
    return failure();
  OpKit b(function.getLoc(), function.getContext());
  ExtentProver prover(b, function.front());
  FailureOr<Decoder> decoder = findDecoder(function, prover);
  if (failed(decoder))
    return failure();
  CacheExposer(std::move(*decoder), b, context, halves).run();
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
          failed(exposeCaches(function, context, halves)))
        signalPassFailure();
    });
  }
};
} // namespace
