//===- Generics.cpp - The kit's tensors and generics ----------------------===//

#include "nn/Support/Kit.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nn;

Indexed::Indexed(Value tensor)
    : tensor(tensor), loops(llvm::to_vector(llvm::seq(getRank(tensor)))) {}

Indexed Indexed::broadcast(Value tensor, int64_t end) {
  Indexed access(tensor);
  for (auto [loop, extent] :
       llvm::zip(access.loops, getTensorType(tensor).getShape()))
    loop = extent == 1 ? kBroadcast : loop + end - getRank(tensor);
  return access;
}

Scalars Kit::getIndices(size_t count) {
  Scalars indices;
  for (size_t loop = 0; loop < count; ++loop)
    indices.push_back(scalar(linalg::IndexOp::create(*this, loop)));
  return indices;
}

static Values getValues(ArrayRef<Scalar> scalars) {
  return {scalars.begin(), scalars.end()};
}

Scalar Kit::extract(Value tensor, ArrayRef<Scalar> indices) {
  return scalar(tensor::ExtractOp::create(*this, tensor, getValues(indices)))
      .widen();
}

Value Kit::insert(Scalar element, Value tensor, ArrayRef<Scalar> indices) {
  return tensor::InsertOp::create(*this, element.to(getElementType(tensor)),
                                  tensor, getValues(indices));
}

Scalar Kit::read(Value tensor, ArrayRef<Extent> position) {
  Values indices = materialize(position);
  return scalar(tensor::ExtractOp::create(*this, tensor, indices));
}

Value Kit::castTo(Value tensor, Type type) {
  return tensor.getType() == type ? tensor
                                  : tensor::CastOp::create(*this, type, tensor);
}

Value Kit::empty(ArrayRef<Extent> shape, Type type) {
  return tensor::EmptyOp::create(*this, getMixed(shape), type);
}

Value Kit::fill(ArrayRef<Extent> shape, Scalar element) {
  return linalg::FillOp::create(*this, Value(element),
                                empty(shape, element.getType()))
      .getResult(0);
}

Value Kit::slice(Value tensor, ArrayRef<Extent> offsets, ArrayRef<Extent> sizes,
                 ArrayRef<int64_t> dropped) {
  Result kept{{}, getElementType(tensor)};
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (!llvm::is_contained(dropped, static_cast<int64_t>(axis)))
      kept.shape.push_back(size);
  // To upstream's verifier, even an empty slice cannot start at the end.
  for (auto [offset, size, extent] :
       llvm::zip(offsets, sizes, getTensorType(tensor).getShape()))
    if (size.is(0) || extent == 0 || (offset.isStatic() && offset.is(extent)))
      return empty(kept.shape, kept.elementType);
  return tensor::ExtractSliceOp::create(*this, kept.getType(), tensor,
                                        getMixed(offsets), getMixed(sizes),
                                        getMixed(Shape(sizes.size(), 1)));
}

Value Kit::insertSlice(Value part, Value tensor, ArrayRef<Extent> offsets,
                       ArrayRef<Extent> sizes) {
  if (llvm::any_of(sizes, [](Extent size) { return size.is(0); }))
    return tensor;
  return tensor::InsertSliceOp::create(*this, part, tensor, getMixed(offsets),
                                       getMixed(sizes),
                                       getMixed(Shape(sizes.size(), 1)));
}

Values Kit::generic(size_t numLoops, ArrayRef<Indexed> inputs,
                    ArrayRef<Indexed> outputs, MultiBody body) {
  SmallVector<AffineMap> maps;
  Values ins, outs;
  for (const Indexed &access : llvm::concat<const Indexed>(inputs, outputs)) {
    SmallVector<AffineExpr> results;
    for (int64_t loop : access.loops)
      results.push_back(loop == Indexed::kBroadcast ? getAffineConstantExpr(0)
                                                    : getAffineDimExpr(loop));
    maps.push_back(AffineMap::get(numLoops, 0, results, getContext()));
    (ins.size() < inputs.size() ? ins : outs).push_back(access.tensor);
  }
  SmallVector<utils::IteratorType> iterators(numLoops,
                                             utils::IteratorType::reduction);
  for (int64_t loop : outputs.front().loops)
    iterators[loop] = utils::IteratorType::parallel;

  auto op = linalg::GenericOp::create(*this, TypeRange(ValueRange(outs)), ins,
                                      outs, maps, iterators);
  OpBuilder::InsertionGuard guard(*this);
  Block *block = createBlock(&op.getRegion());
  for (Value operand : op->getOperands())
    block->addArgument(getElementType(operand), getLoc());
  bool reduces = outputs.front().loops.size() < numLoops;
  Scalars elements;
  for (Value argument :
       block->getArguments().drop_back(reduces ? 0 : outs.size()))
    elements.push_back(scalar(argument).widen());

  Values results;
  for (auto [result, out] : llvm::zip_equal(body(elements), outs))
    results.push_back(result.to(getElementType(out)));
  linalg::YieldOp::create(*this, results);
  return op->getResults();
}

Values Kit::mapMany(ArrayRef<Extent> shape, ArrayRef<Type> elementTypes,
                    ArrayRef<Indexed> inputs, MultiBody body) {
  SmallVector<Indexed, 1> outputs;
  for (Type type : elementTypes)
    outputs.emplace_back(empty(shape, type));
  return generic(shape.size(), inputs, outputs, body);
}

Value Kit::map(ArrayRef<Extent> shape, Type type, ArrayRef<Indexed> inputs,
               Body body) {
  return mapMany(shape, type, inputs,
                 [&](ArrayRef<Scalar> x) { return Scalars{body(x)}; })[0];
}

Value Kit::reduce(size_t numLoops, ArrayRef<Indexed> inputs,
                  const Indexed &output, Body body) {
  // With nothing to reduce over, `generic` passes no accumulator.
  SmallVector<Indexed> all(inputs);
  if (output.loops.size() < numLoops)
    return generic(numLoops, all, output,
                   [&](ArrayRef<Scalar> x) { return Scalars{body(x)}; })[0];
  all.push_back(output);
  Indexed fresh(empty(getShape(output.tensor), getElementType(output.tensor)),
                output.loops);
  return generic(numLoops, all, fresh,
                 [&](ArrayRef<Scalar> x) { return Scalars{body(x)}; })[0];
}

Value Kit::tabulate(ArrayRef<Extent> shape, Type type,
                    function_ref<Scalar(ArrayRef<Extent>)> body) {
  return map(shape, type, {}, [&](ArrayRef<Scalar>) {
    return body(extents(getValues(getIndices(shape.size()))));
  });
}

Value Kit::convert(Value tensor, Type type, bool isUnsigned) {
  if (getElementType(tensor) == type)
    return tensor;
  return map(getShape(tensor), type, {tensor},
             [&](ArrayRef<Scalar> x) { return x[0].asUnsigned(isUnsigned); });
}
