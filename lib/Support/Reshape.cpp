//===- Reshape.cpp - A reshape as a collapse and an expansion -------------===//

#include "nn/Support/Kit.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nn;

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
  // The lengths of the shortest matching parts at the front, or 0.
  auto matchFront = [&](ArrayRef<Extent> a, ArrayRef<Extent> b) {
    size_t i = 1, j = 1;
    Extent x = a[0], y = b[0];
    while (i < a.size() && j < b.size()) {
      if (areKnownEqual(x, y))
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

Value Kit::reshape(Value tensor, ArrayRef<Extent> shape) {
  RankedTensorType source = getTensorType(tensor);
  RankedTensorType type =
      Result{Shape(shape), source.getElementType()}.getType();
  auto ones = [&](int64_t rank) {
    return source.clone(SmallVector<int64_t>(rank, 1));
  };
  ArrayRef<ReassociationIndices> none;
  if (source.getRank() == 0)
    return shape.empty() ? tensor
                         : tensor::ExpandShapeOp::create(
                               *this, ones(shape.size()), tensor, none);
  if (shape.empty())
    return tensor::CollapseShapeOp::create(
        *this, castTo(tensor, ones(source.getRank())), none);
  if (llvm::is_contained(source.getShape(), 0) ||
      llvm::is_contained(type.getShape(), 0))
    return empty(shape, source.getElementType());

  auto [from, to] = matchAxes(getShape(tensor), shape);
  if (from.size() < source.getShape().size())
    tensor = tensor::CollapseShapeOp::create(*this, tensor, makeGroups(from));
  if (to.size() == shape.size())
    return tensor;
  SmallVector<ReassociationIndices> groups = makeGroups(to);
  tensor =
      castTo(tensor, tensor::CollapseShapeOp::inferCollapsedType(type, groups));
  return tensor::ExpandShapeOp::create(*this, type, tensor, groups,
                                       getMixed(shape));
}
