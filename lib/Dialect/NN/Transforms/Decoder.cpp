//===- Decoder.cpp - Finds the parts of a transformer's decoder -----------===//

#include "Decoder.h"
#include "States.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::nn;

Value nn::skipCasts(Value value) {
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

SetVector<Value> nn::findAncestors(ValueRange roots, bool elementsOnly) {
  SetVector<Value> found(roots.begin(), roots.end());
  for (size_t i = 0; i < found.size(); ++i)
    if (Operation *op = found[i].getDefiningOp();
        op && !(elementsOnly && isa<tensor::DimOp>(op)))
      found.insert_range(getValuesRead(op));
  return found;
}

StringRef Decoder::getName(BlockArgument argument) {
  auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                    NNDialect::kNameAttr);
  return name ? name.getValue() : "";
}

SmallVector<Attribute> Decoder::getDimNames(BlockArgument argument) {
  auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(),
                                                    NNDialect::kDimNamesAttr);
  return names ? SmallVector<Attribute>(names.getValue())
               : SmallVector<Attribute>(getRank(argument),
                                        StringAttr::get(function.getContext()));
}

OpOperand &Decoder::getYield(unsigned result, bool hasPast) {
  scf::YieldOp yield =
      hasPast == hasPastIfTrue ? merged.thenYield() : merged.elseYield();
  return yield->getOpOperand(
      cast<OpResult>(skipCasts(getReturn()->getOperand(result)))
          .getResultNumber());
}

namespace {
class DecoderFinder : public Decoder {
public:
  DecoderFinder(func::FuncOp searched, ExtentProver &prover)
      : b(searched.getContext()), prover(prover) {
    function = searched;
  }

  LogicalResult run();

private:
  BlockArgument asArgument(Value value) {
    auto argument = dyn_cast<BlockArgument>(skipCasts(value));
    return argument && argument.getOwner() == &function.front() ? argument
                                                                : nullptr;
  }
  bool isState(BlockArgument argument) {
    return bool(
        function.getArgAttr(argument.getArgNumber(), NNDialect::kStateAttr));
  }

  void findCaches();
  void findKeptInputs();
  DenseSet<Value> findChanging(const SetVector<Value> &tokenSources);
  std::optional<Memo> describeMemo(Value computed);
  void findMemos(const DenseSet<Value> &changing);
  LogicalResult findMergedMemos();
  void findTokens(ConcatOp first, const SetVector<Value> &sources);

  Builder b;
  ExtentProver &prover;
};
} // namespace

void DecoderFinder::findCaches() {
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
  for (auto [result, value] : llvm::enumerate(getReturn()->getOperands()))
    add(value, result);
  if (!caches.empty())
    return;
  for (auto [result, value] : llvm::enumerate(getReturn()->getOperands())) {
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
void DecoderFinder::findKeptInputs() {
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
DecoderFinder::findChanging(const SetVector<Value> &tokenSources) {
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
std::optional<Decoder::Memo> DecoderFinder::describeMemo(Value computed) {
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

void DecoderFinder::findMemos(const DenseSet<Value> &changing) {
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
    if (std::optional<Memo> memo = describeMemo(computed))
      memos.push_back(*memo);
  }
}

// One branch computes them and the other takes them, so only their names, such
// as "present.0.encoder.key" and "past_key_values.0.encoder.key", pair them.
LogicalResult DecoderFinder::findMergedMemos() {
  for (auto [result, value] : llvm::enumerate(getReturn()->getOperands())) {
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
    std::optional<Memo> memo = describeMemo(computed);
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

/// Finds the input that has an extent of as many tokens as `first` appends.
/// `sources` are what it computes their rows from.
void DecoderFinder::findTokens(ConcatOp first,
                               const SetVector<Value> &sources) {
  auto isKept = [&](BlockArgument argument) {
    return argument == mask || llvm::is_contained(positions, argument) ||
           llvm::any_of(caches, [&](const Cache &cache) {
             return cache.past == argument;
           });
  };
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
}

LogicalResult DecoderFinder::run() {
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
  findTokens(first, sources);
  if (!tokens)
    return refuseToStream(function)
           << "no input's extent is the number of new rows in its cache";
  if (merged && failed(findMergedMemos()))
    return failure();
  if (!merged)
    findMemos(findChanging(sources));

  for (const Memo &memo : memos)
    for (Value source : findAncestors(memo.computed, /*elementsOnly=*/true))
      if (BlockArgument argument = asArgument(source);
          argument && !sources.contains(argument))
        readOnce.push_back(argument);
  return success();
}

FailureOr<Decoder> nn::findDecoder(func::FuncOp function,
                                   ExtentProver &prover) {
  DecoderFinder finder(function, prover);
  if (failed(finder.run()))
    return failure();
  return Decoder(std::move(finder));
}
