//===- Arrange.cpp - Moves and merges axes by the loops that they follow --===//
//
// Every dialect wants a product's or a convolution's axes in its own order.
// With i and j as the rows, and k summed:
//
//   x[k, i, j]  ->  transpose to [i, j, k], reshape to [i * j, k]
//
//===----------------------------------------------------------------------===//

#include "nn/Support/Kit.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::nn;

ProductLoops::ProductLoops(const Indexed &lhs, const Indexed &rhs,
                           ArrayRef<int64_t> result) {
  for (int64_t loop : result) {
    bool inLhs = llvm::is_contained(lhs.loops, loop);
    bool inRhs = llvm::is_contained(rhs.loops, loop);
    if (loop != Indexed::kBroadcast && (inLhs || inRhs))
      (inLhs ? inRhs ? batch : rows : columns).push_back(loop);
  }
  for (int64_t loop : lhs.loops)
    if (loop != Indexed::kBroadcast && !llvm::is_contained(result, loop))
      summed.push_back(loop);
}

Value Kit::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  Value init = empty(applyPermutation(getShape(tensor), permutation),
                     getElementType(tensor));
  return linalg::TransposeOp::create(*this, tensor, init, permutation)
      ->getResult(0);
}

namespace {
/// Relates a tensor with an axis per loop to one with an axis per group.
struct Arrangement {
  Arrangement(ArrayRef<int64_t> loops, ArrayRef<Extent> shape,
              ArrayRef<LoopGroup> groups);

  /// The axes of the first, in the order of the groups.
  SmallVector<int64_t> permutation;
  /// For each group, those of its axes that the first has.
  SmallVector<LoopGroup> axes;
  bool transposes = false, reshapes = false;
};
} // namespace

Arrangement::Arrangement(ArrayRef<int64_t> loops, ArrayRef<Extent> shape,
                         ArrayRef<LoopGroup> groups) {
  LoopGroup spare = llvm::to_vector<4>(llvm::seq<int64_t>(loops.size()));
  for (const LoopGroup &group : groups) {
    axes.emplace_back();
    for (int64_t loop : group)
      if (const int64_t *found = llvm::find(loops, loop);
          loop != Indexed::kBroadcast && found != loops.end()) {
        axes.back().push_back(found - loops.begin());
        llvm::erase(spare, axes.back().back());
      }
  }
  LoopGroup moving;
  for (const LoopGroup &group : axes) {
    llvm::append_range(permutation, group);
    llvm::copy_if(group, std::back_inserter(moving),
                  [&](int64_t axis) { return !shape[axis].is(1); });
    // A spare axis of 1 serves for an empty group, and may save the reshape.
    if (group.empty() && !spare.empty() && shape[spare.front()].is(1)) {
      permutation.push_back(spare.front());
      spare.erase(spare.begin());
    } else {
      reshapes |= group.size() != 1;
    }
  }
  llvm::append_range(permutation, spare);
  reshapes |= !spare.empty();
  transposes = !llvm::is_sorted(reshapes ? ArrayRef<int64_t>(moving)
                                         : ArrayRef<int64_t>(permutation));
}

Value Kit::arrange(const Indexed &source, ArrayRef<LoopGroup> groups) {
  Value tensor = source.tensor;
  Arrangement plan(source.loops, Shape(getTensorType(tensor).getShape()),
                   groups);
  if (plan.transposes)
    tensor = transpose(tensor, plan.permutation);
  if (!plan.reshapes)
    return tensor;
  Shape shape = getShape(source.tensor), merged;
  for (const LoopGroup &group : plan.axes)
    merged.push_back(product(
        llvm::map_to_vector(group, [&](int64_t axis) { return shape[axis]; })));
  return reshape(tensor, merged);
}

Value Kit::unarrange(Value tensor, ArrayRef<LoopGroup> groups,
                     ArrayRef<int64_t> loops, ArrayRef<Extent> shape) {
  Arrangement plan(loops, shape, groups);
  if (!plan.transposes)
    return plan.reshapes ? reshape(tensor, shape) : tensor;
  if (plan.reshapes)
    tensor = reshape(tensor, applyPermutation(shape, plan.permutation));
  return transpose(tensor, invertPermutationVector(plan.permutation));
}
