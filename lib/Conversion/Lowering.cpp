//===- Lowering.cpp - What the lowering of every op builds with -----------===//

#include "Lowering.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include "nn/Dialect/Rewriting.h"

using namespace mlir;
using namespace mlir::nn;

Access::Access(Value tensor)
    : tensor(tensor), loops(llvm::to_vector(llvm::seq(getRank(tensor)))) {}

Access Access::broadcast(Value tensor, int64_t end) {
  Access access(tensor);
  for (auto [loop, extent] :
       llvm::zip(access.loops, getTensorType(tensor).getShape()))
    loop = extent == 1 ? kBroadcast : loop + end - getRank(tensor);
  return access;
}

Lowering::Lowering(ImplicitLocOpBuilder &b, Operation *op)
    : EmittingShapeContext(b, op->getLoc()), b(b) {
  auto rule = dyn_cast<ShapeRuleOpInterface>(op);
  if (!rule)
    return;
  elementType = getElementType(op->getResult(0));
  computeType = Scalar::getComputeType(elementType);
  (void)rule.applyShapeRule(*this);
  for (auto [value, result] : llvm::zip(op->getResults(), takeResults())) {
    Shape &shape = resultShapes.emplace_back(result.shape);
    for (auto [extent, declared] :
         llvm::zip(shape, getTensorType(value).getShape()))
      if (ShapedType::isStatic(declared))
        extent = declared;
  }
}

//===----------------------------------------------------------------------===//
// Extents and elements
//===----------------------------------------------------------------------===//

/// The sizes that the op behind `tensor` was given, if it was.
static SmallVector<OpFoldResult> findStatedSizes(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (auto empty = dyn_cast<tensor::EmptyOp>(op))
      return empty.getMixedSizes();
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
      return expand.getMixedOutputShape();
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      return slice.getMixedSizes();
    auto styled = dyn_cast<DestinationStyleOpInterface>(op);
    if (!styled)
      break;
    tensor = styled.getTiedOpOperand(cast<OpResult>(tensor))->get();
  }
  return {};
}

Shape Lowering::getShape(Value tensor) {
  // NOLINTNEXTLINE(*-parent-virtual-call): the parent would emit a tensor.dim
  Shape shape = ShapeContext::getShape(tensor);
  if (getTensorType(tensor).hasStaticShape())
    return shape;
  SmallVector<OpFoldResult> sizes = findStatedSizes(tensor);
  if (sizes.size() != shape.size())
    return EmittingShapeContext::getShape(tensor);
  for (auto [extent, size] : llvm::zip(shape, sizes))
    if (!extent.isStatic())
      extent = getExtent(getValueOrCreateConstantIndexOp(b, loc, size));
  return shape;
}

SmallVector<OpFoldResult> Lowering::getMixed(ArrayRef<Extent> extents) {
  return llvm::map_to_vector<6>(
      extents, [&](Extent extent) { return extent.getMixed(b.getContext()); });
}

Scalar Lowering::constant(Type type, double number) {
  Scalar zero = scalar(arith::ConstantOp::create(b, b.getZeroAttr(type)));
  return number == 0 ? zero : zero.like(number);
}

Scalars Lowering::getIndices(size_t count) {
  Scalars indices;
  for (size_t loop = 0; loop < count; ++loop)
    indices.push_back(scalar(linalg::IndexOp::create(b, loop)));
  return indices;
}

static SmallVector<Value> getValues(ArrayRef<Scalar> scalars) {
  return {scalars.begin(), scalars.end()};
}

Scalar Lowering::extract(Value tensor, ArrayRef<Scalar> indices) {
  return scalar(tensor::ExtractOp::create(b, tensor, getValues(indices)))
      .widen();
}

Value Lowering::insert(Scalar element, Value tensor, ArrayRef<Scalar> indices) {
  return tensor::InsertOp::create(b, element.to(getElementType(tensor)), tensor,
                                  getValues(indices));
}

//===----------------------------------------------------------------------===//
// Whole tensors
//===----------------------------------------------------------------------===//

Value nn::castTo(ImplicitLocOpBuilder &b, Value tensor, Type type) {
  return tensor.getType() == type ? tensor
                                  : tensor::CastOp::create(b, type, tensor);
}

Value Lowering::empty(ArrayRef<Extent> shape, Type type) {
  return tensor::EmptyOp::create(b, getMixed(shape), type);
}

Value Lowering::fill(ArrayRef<Extent> shape, Scalar element) {
  return linalg::FillOp::create(b, Value(element),
                                empty(shape, element.getType()))
      .getResult(0);
}

Value Lowering::slice(Value tensor, ArrayRef<Extent> offsets,
                      ArrayRef<Extent> sizes, ArrayRef<int64_t> dropped) {
  Result kept{{}, getElementType(tensor)};
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (!llvm::is_contained(dropped, static_cast<int64_t>(axis)))
      kept.shape.push_back(size);
  if (llvm::any_of(sizes, [](Extent size) { return size.is(0); }))
    return empty(kept.shape, kept.elementType);
  return tensor::ExtractSliceOp::create(b, kept.getType(), tensor,
                                        getMixed(offsets), getMixed(sizes),
                                        getMixed(Shape(sizes.size(), 1)));
}

Value Lowering::insertSlice(Value part, Value tensor, ArrayRef<Extent> offsets,
                            ArrayRef<Extent> sizes) {
  if (llvm::any_of(sizes, [](Extent size) { return size.is(0); }))
    return tensor;
  return tensor::InsertSliceOp::create(b, part, tensor, getMixed(offsets),
                                       getMixed(sizes),
                                       getMixed(Shape(sizes.size(), 1)));
}

/// Makes groups of consecutive axes with these sizes.
static SmallVector<ReassociationIndices> makeGroups(ArrayRef<int64_t> sizes) {
  SmallVector<ReassociationIndices> groups;
  int64_t next = 0;
  for (int64_t size : sizes) {
    groups.push_back(llvm::to_vector<2>(llvm::seq(next, next + size)));
    next += size;
  }
  return groups;
}

/// Cuts two shapes of as many elements wherever the parts are known to match.
/// Returns the number of axes in each part of either.
static std::pair<SmallVector<int64_t>, SmallVector<int64_t>>
matchAxes(ArrayRef<Extent> from, ArrayRef<Extent> to) {
  auto isSame = [](Extent a, Extent b) {
    if (a.isStatic() || b.isStatic() || a.isSameAs(b))
      return a.isSameAs(b);
    auto x = a.getValue().getDefiningOp<tensor::DimOp>();
    auto y = b.getValue().getDefiningOp<tensor::DimOp>();
    return x && y && x.getSource() == y.getSource() && x.getConstantIndex() &&
           x.getConstantIndex() == y.getConstantIndex();
  };
  // The lengths of the shortest matching parts at the front, or 0.
  auto matchFront = [&](ArrayRef<Extent> a, ArrayRef<Extent> b) {
    size_t i = 1, j = 1;
    Extent x = a[0], y = b[0];
    while (i < a.size() && j < b.size()) {
      if (isSame(x, y))
        return std::pair(i, j);
      bool growsFirst = x.is(1) || (x.isStatic() && y.isStatic() &&
                                    x.getStatic() < y.getStatic());
      Extent &part = growsFirst ? x : y, next = growsFirst ? a[i++] : b[j++];
      if (!part.is(1) && !(part.isStatic() && next.isStatic()))
        break;
      part = part * next;
    }
    return std::pair<size_t, size_t>(0, 0);
  };

  Shape a(from), b(to);
  SmallVector<int64_t> sizes[2][2];
  for (auto &side : sizes) {
    for (auto [i, j] = matchFront(a, b); i; std::tie(i, j) = matchFront(a, b)) {
      side[0].push_back(i);
      side[1].push_back(j);
      a.erase(a.begin(), a.begin() + i);
      b.erase(b.begin(), b.begin() + j);
    }
    std::reverse(a.begin(), a.end());
    std::reverse(b.begin(), b.end());
  }
  for (size_t k : {0, 1}) {
    sizes[0][k].push_back(k ? b.size() : a.size());
    llvm::append_range(sizes[0][k], llvm::reverse(sizes[1][k]));
  }
  return {sizes[0][0], sizes[0][1]};
}

Value Lowering::reshape(Value tensor, ArrayRef<Extent> shape) {
  RankedTensorType source = getTensorType(tensor);
  RankedTensorType type =
      Result{Shape(shape), source.getElementType()}.getType();
  auto ones = [&](int64_t rank) {
    return source.clone(SmallVector<int64_t>(rank, 1));
  };
  ArrayRef<ReassociationIndices> none;
  if (source.getRank() == 0)
    return shape.empty() ? tensor
                         : tensor::ExpandShapeOp::create(b, ones(shape.size()),
                                                         tensor, none);
  if (shape.empty())
    return tensor::CollapseShapeOp::create(
        b, castTo(b, tensor, ones(source.getRank())), none);
  if (llvm::is_contained(source.getShape(), 0) ||
      llvm::is_contained(type.getShape(), 0))
    return empty(shape, source.getElementType());

  auto [from, to] = matchAxes(getShape(tensor), shape);
  if (from.size() < source.getShape().size())
    tensor = tensor::CollapseShapeOp::create(b, tensor, makeGroups(from));
  if (to.size() == shape.size())
    return tensor;
  SmallVector<ReassociationIndices> groups = makeGroups(to);
  tensor = castTo(b, tensor,
                  tensor::CollapseShapeOp::inferCollapsedType(type, groups));
  return tensor::ExpandShapeOp::create(b, type, tensor, groups,
                                       getMixed(shape));
}

//===----------------------------------------------------------------------===//
// Generics and loops
//===----------------------------------------------------------------------===//

SmallVector<Value> Lowering::generic(size_t numLoops, ArrayRef<Access> inputs,
                                     ArrayRef<Access> outputs, MultiBody body) {
  SmallVector<AffineMap> maps;
  SmallVector<Value> ins, outs;
  for (const Access &access : llvm::concat<const Access>(inputs, outputs)) {
    SmallVector<AffineExpr> results;
    for (int64_t loop : access.loops)
      results.push_back(loop == Access::kBroadcast ? b.getAffineConstantExpr(0)
                                                   : b.getAffineDimExpr(loop));
    maps.push_back(AffineMap::get(numLoops, 0, results, b.getContext()));
    (ins.size() < inputs.size() ? ins : outs).push_back(access.tensor);
  }
  SmallVector<utils::IteratorType> iterators(numLoops,
                                             utils::IteratorType::reduction);
  for (int64_t loop : outputs.front().loops)
    iterators[loop] = utils::IteratorType::parallel;

  auto op = linalg::GenericOp::create(b, TypeRange(ValueRange(outs)), ins, outs,
                                      maps, iterators);
  OpBuilder::InsertionGuard guard(b);
  Block *block = b.createBlock(&op.getRegion());
  for (Value operand : op->getOperands())
    block->addArgument(getElementType(operand), loc);
  bool reduces = outputs.front().loops.size() < numLoops;
  Scalars elements;
  for (Value argument :
       block->getArguments().drop_back(reduces ? 0 : outs.size()))
    elements.push_back(scalar(argument).widen());

  SmallVector<Value> results;
  for (auto [result, out] : llvm::zip_equal(body(elements), outs))
    results.push_back(result.to(getElementType(out)));
  linalg::YieldOp::create(b, results);
  return op->getResults();
}

SmallVector<Value> Lowering::mapMany(ArrayRef<Extent> shape,
                                     ArrayRef<Type> elementTypes,
                                     ArrayRef<Access> inputs, MultiBody body) {
  SmallVector<Access, 1> outputs;
  for (Type type : elementTypes)
    outputs.emplace_back(empty(shape, type));
  return generic(shape.size(), inputs, outputs, body);
}

Value Lowering::map(ArrayRef<Extent> shape, Type type, ArrayRef<Access> inputs,
                    Body body) {
  return mapMany(shape, type, inputs,
                 [&](ArrayRef<Scalar> x) { return Scalars{body(x)}; })[0];
}

Value Lowering::map(ArrayRef<Access> inputs, Body body) {
  return map(getResultShape(), elementType, inputs, body);
}

Value Lowering::generate(Body body) {
  return map({}, [&](ArrayRef<Scalar>) {
    return body(getIndices(getResultShape().size()));
  });
}

Value Lowering::convert(Value tensor, Type type) {
  if (getElementType(tensor) == type)
    return tensor;
  return map(getShape(tensor), type, {tensor},
             [](ArrayRef<Scalar> x) { return x[0]; });
}

Value Lowering::reduce(size_t numLoops, ArrayRef<Access> inputs,
                       const Access &output, Body body) {
  // With nothing to reduce over, `generic` passes no accumulator.
  SmallVector<Access> all(inputs);
  if (output.loops.size() < numLoops)
    return generic(numLoops, all, output,
                   [&](ArrayRef<Scalar> x) { return Scalars{body(x)}; })[0];
  all.push_back(output);
  Access fresh(empty(getShape(output.tensor), getElementType(output.tensor)),
               output.loops);
  return generic(numLoops, all, fresh,
                 [&](ArrayRef<Scalar> x) { return Scalars{body(x)}; })[0];
}

SmallVector<Value> Lowering::loop(
    ArrayRef<Extent> counts, ValueRange initial,
    function_ref<SmallVector<Value>(ArrayRef<Scalar>, ValueRange)> body) {
  OpBuilder::InsertionGuard guard(b);
  SmallVector<scf::ForOp> nest;
  Scalars indices;
  for (Extent count : counts) {
    if (count.is(1)) {
      indices.push_back(index(0));
      continue;
    }
    Value first = index(0), last = index(count), step = index(1);
    auto op =
        nest.emplace_back(scf::ForOp::create(b, first, last, step, initial));
    b.setInsertionPointToStart(op.getBody());
    indices.push_back(scalar(op.getInductionVar()));
    initial = op.getRegionIterArgs();
  }
  SmallVector<Value> results = body(indices, initial);
  for (scf::ForOp op : llvm::reverse(nest)) {
    b.setInsertionPointToEnd(op.getBody());
    scf::YieldOp::create(b, results);
    results = op.getResults();
  }
  return results;
}

Scalar
Lowering::accumulate(ArrayRef<Extent> counts, Scalar initial,
                     function_ref<Scalar(ArrayRef<Scalar>, Scalar)> body) {
  return scalar(loop(counts, Value(initial),
                     [&](ArrayRef<Scalar> at, ValueRange carried) {
                       return SmallVector<Value>{body(at, scalar(carried[0]))};
                     })[0]);
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

namespace {
class LoweringPattern : public RewritePattern {
public:
  LoweringPattern(MLIRContext *context, StringRef opName,
                  LoweringFunction lower)
      : RewritePattern(opName, /*benefit=*/1, context),
        lower(std::move(lower)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Lowering l(b, op);
    auto isEmpty = [&](OpResult result) {
      return llvm::any_of(l.getResultShape(result.getResultNumber()),
                          [](Extent extent) { return extent.is(0); });
    };
    SmallVector<Value> results;
    if (op->getNumResults() == 0 || !llvm::all_of(op->getOpResults(), isEmpty))
      results = lower(l, op);
    else
      for (auto [index, result] : llvm::enumerate(op->getResults()))
        results.push_back(
            l.empty(l.getResultShape(index), getElementType(result)));
    replaceWithCasts(rewriter, op, results);
    return success();
  }

private:
  LoweringFunction lower;
};
} // namespace

void nn::addLoweringPattern(RewritePatternSet &patterns, StringRef opName,
                            LoweringFunction lower) {
  patterns.add<LoweringPattern>(patterns.getContext(), opName,
                                std::move(lower));
}
