//===- Shape.cpp - Ops that read or change only a shape -------------------===//

#include "Node.h"

namespace mlir::nn::importer {

static Tensor toTensor(Node &node, ArrayRef<Dim> dims,
                       ArrayRef<int64_t> shape) {
  return node.emitter.fromDims(dims, shape,
                               node.emitter.getType(DataType::Int64));
}

static void importShape(Node &node) {
  Tensor x = node.input(0);
  auto getBound = [&](StringRef name, int64_t otherwise) {
    int64_t bound = node.intAttr(name, otherwise);
    return std::clamp<int64_t>(bound < 0 ? bound + x.rank() : bound, 0,
                               x.rank());
  };
  int64_t start = getBound("start", 0);
  int64_t count = std::max<int64_t>(getBound("end", x.rank()) - start, 0);
  node.setOutput(
      toTensor(node, ArrayRef(x.shape()).slice(start, count), count));
}

static void importSize(Node &node) {
  node.setOutput(toTensor(node, product(node.input(0).shape()), {}));
}

/// Applies the meanings of 0 and -1 at run time.
static Dims resolveShapeFromData(Node &node, const Tensor &x, Dims shape,
                                 bool allowZero) {
  Dim listed = 1, numInferred = 0;
  for (auto [axis, dim] : llvm::enumerate(shape)) {
    if (!allowZero && static_cast<int64_t>(axis) < x.rank())
      dim = selectOf(isEqual(dim, 0), x.dim(axis), dim);
    numInferred = numInferred + isEqual(dim, -1);
    listed = listed * selectOf(isEqual(dim, -1), 1, dim);
  }
  node.emitter.require(isLess(numInferred, 2), "'shape' has more than one -1");
  node.emitter.require(isLess(numInferred * isEqual(listed, 0), 1),
                       "'shape' has both an extent of 0 and a -1");
  for (Dim &dim : shape)
    dim = selectOf(isEqual(dim, -1), floorDiv(product(x.shape()), listed), dim);
  return shape;
}

static void importReshape(Node &node) {
  Tensor x = node.input(0);
  Dims shape = node.dimsInput(1, "shape");
  bool allowZero = node.boolAttr("allowzero");
  if (!node.check(shape.size() <= kMaxRank, "'shape' has over {0} axes",
                  kMaxRank))
    return;
  if (llvm::any_of(shape, [](const Dim &dim) {
        return dim.dependsOnData() && dim.getBounds().low < 0;
      }))
    return node.setOutput(
        reshape(x, resolveShapeFromData(node, x, shape, allowZero)));

  Dim *inferred = nullptr;
  for (auto [index, dim] : llvm::enumerate(shape)) {
    auto axis = static_cast<int64_t>(index);
    if (dim == -1) {
      node.check(!inferred, "'shape' has more than one -1");
      inferred = &dim;
      dim = 1;
    } else if (dim == 0 && !allowZero) {
      dim = x.dim(axis);
    } else if (!allowZero && axis < x.rank() && dim != x.dim(axis)) {
      // Following a computed 0 would hide that this extent equals others.
      node.emitter.require(
          maxOf(1 - isEqual(dim, 0), isEqual(x.dim(axis), 0)),
          "a computed extent is 0, which is supported only with allowzero");
    }
  }
  if (inferred) {
    node.check(product(shape) != 0, "'shape' has both an extent of 0 and a -1");
    *inferred = floorDiv(product(x.shape()), product(shape));
  }
  node.setOutput(reshape(x, shape));
}

static void importFlatten(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.intAttr("axis", 1);
  if (axis != x.rank())
    axis = node.resolveAxis(axis, x.rank());
  ArrayRef<Dim> shape = x.shape();
  node.setOutput(reshape(
      x, {product(shape.take_front(axis)), product(shape.drop_front(axis))}));
}

static void importSqueeze(Node &node) {
  Tensor x = node.input(0);
  Ints axes = node.resolveAxes(node.movedInts("axes", 1, 13).value_or(Ints()),
                               x.rank());
  Dims shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Dim extent = x.dim(axis);
    if (llvm::is_contained(axes, axis)) {
      node.emitter.requireEqual(extent, 1, "extent " + Twine(axis));
    } else if (!axes.empty() || extent != 1) {
      shape.push_back(extent);
      // Ranks are static, so an open extent is taken to stay.
      if (axes.empty())
        node.emitter.require(1 - isEqual(extent, 1),
                             "extent " + Twine(axis) +
                                 " is 1, which would change the result's rank; "
                                 "give 'axes', or pin it with --input-shape");
    }
  }
  node.setOutput(reshape(x, shape));
}

static void importUnsqueeze(Node &node) {
  Tensor x = node.input(0);
  std::optional<Ints> given = node.movedInts("axes", 1, 13);
  if (!node.check(given && given->size() <= kMaxRank,
                  "'axes' is missing or too long"))
    return;
  Ints axes = node.resolveAxes(*given, x.rank() + given->size());
  llvm::sort(axes);
  Dims shape = x.shape();
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  node.setOutput(reshape(x, shape));
}

static void importExpand(Node &node) {
  Tensor x = node.input(0);
  Dims shape = node.dimsInput(1, "shape");
  Dims result = broadcastShapes(node.emitter, x.shape(), shape);
  // The op checks the input against the result, but not `shape`.
  for (auto [wanted, dim] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(result)))
    node.emitter.require(maxOf(isEqual(wanted, 1), isEqual(wanted, dim)),
                         "the input's shape " + toString(x.shape()) +
                             " does not broadcast with " + toString(shape));
  node.setOutput(broadcastTo(x, result));
}

static void importIdentity(Node &node) {
  node.check(node.hasInput(0), "input 0 is missing");
  node.setOutput(node.anyInput(0));
}

void addShapeOps(OpTable &table) {
  table.add("Expand", importExpand);
  table.add("Flatten", importFlatten);
  table.add("Identity", importIdentity);
  table.add("Reshape", importReshape,
            "An entry that is computed from shapes alone cannot be -1, nor a 0 "
            "that copies another extent");
  table.add("Shape", importShape);
  table.add("Size", importSize);
  table.add("Squeeze", importSqueeze,
            "Constant `axes`; without them, a dynamic extent must not be 1");
  table.add("Unsqueeze", importUnsqueeze, "Constant `axes`");
}

} // namespace mlir::nn::importer
