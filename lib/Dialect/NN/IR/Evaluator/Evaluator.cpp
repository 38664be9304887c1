//===- Evaluator.cpp - Runs nn ops on constants ---------------------------===//

#include "nn/Dialect/NN/IR/Evaluator.h"

#include "Evaluator/Kernels.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "nn/Dialect/NN/IR/NNOps.h"

using namespace mlir;
using namespace mlir::nn;

RowWalker::RowWalker(ArrayRef<int64_t> fullShape,
                     ArrayRef<SmallVector<int64_t>> fullStrides)
    : shape({1}), strides(fullStrides.size(), {0}) {
  for (size_t axis = 0; axis < fullShape.size(); ++axis) {
    int64_t extent = fullShape[axis];
    if (extent == 1)
      continue;
    bool merges = true;
    for (auto [own, full] : llvm::zip(strides, fullStrides))
      merges &= shape.back() == 1 || own.back() == full[axis] * extent;
    shape.push_back(merges ? shape.pop_back_val() * extent : extent);
    for (auto [own, full] : llvm::zip(strides, fullStrides)) {
      own.pop_back_n(merges);
      own.push_back(full[axis]);
    }
  }
}

void RowWalker::forEachRow(function_ref<void(ArrayRef<int64_t>)> visit) const {
  if (llvm::is_contained(shape, 0))
    return;
  SmallVector<int64_t> index(shape.size(), 0), offsets(strides.size(), 0);
  for (int64_t axis = 0; axis >= 0;) {
    visit(offsets);
    for (axis = shape.size() - 2; axis >= 0; --axis) {
      int64_t step = index[axis] + 1 < shape[axis] ? 1 : -index[axis];
      index[axis] += step;
      for (size_t view = 0; view < offsets.size(); ++view)
        offsets[view] += step * strides[view][axis];
      if (step == 1)
        break;
    }
  }
}

/// Unlike `computeStrides`, this accepts extents of 0.
SmallVector<int64_t> nn::getBroadcastStrides(const ConstantData &data,
                                             size_t rank) {
  SmallVector<int64_t> strides(rank, 0);
  if (data.isSplat())
    return strides;
  int64_t stride = 1;
  for (int64_t extent : llvm::reverse(data.getType().getShape())) {
    strides[--rank] = extent == 1 ? 0 : stride;
    stride *= extent;
  }
  return strides;
}

static bool isPointwise(Operation *op) {
  return op->hasTrait<Elementwise>() ||
         isa<AxiswiseScaleOp, AxiswiseBiasOp>(op);
}

/// Whether every element of the results is some element of the one operand.
static bool onlyRearranges(Operation *op) {
  return isa<BroadcastOp, ReshapeOp, SliceOp, SplitOp, TileOp, TransposeOp>(op);
}

static bool isEvaluable(Operation *op) {
  return isPointwise(op) || onlyRearranges(op) ||
         isa<ConcatOp, CumsumOp, EmbeddingOp, GatherOp, IotaOp, MatmulOp, MaxOp,
             MinOp, PadOp, ProdOp, SumOp>(op);
}

static TypedAttr getSplatAttr(RankedTensorType type, ArrayRef<char> element) {
  return cast<DenseElementsAttr>(getConstantAttr(type.clone({1}), element))
      .resizeSplat(type);
}

static TypedAttr evaluateResult(OpResult value, ArrayRef<Attribute> attributes,
                                ArrayRef<ConstantData> operands,
                                int64_t maxElements) {
  Operation *op = value.getOwner();
  RankedTensorType type = getTensorType(value);
  bool areSplats = type.getNumElements() > 0 &&
                   llvm::all_of(operands, std::mem_fn(&ConstantData::isSplat));
  if (areSplats && onlyRearranges(op))
    return getSplatAttr(type, operands.front().getBytes());
  if (areSplats && isPointwise(op)) {
    char element[8];
    if (failed(evaluateElementwise(op, operands, {}, element)))
      return {};
    return getSplatAttr(type,
                        {element, getElementBytes(type.getElementType())});
  }
  if (isa<ReshapeOp>(op))
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(attributes.front()))
      return DenseResourceElementsAttr::get(type, resource.getRawHandle());

  // A reduction's work is in its operand.
  bool isReduction = isa<MaxOp, MinOp, ProdOp, SumOp>(op);
  if (type.getNumElements() > maxElements ||
      (isReduction && operands.front().getNumElements() > maxElements))
    return {};
  AsmResourceBlob blob = allocateBlob(type);
  char *bytes = blob.getMutableData().data();
  LogicalResult status =
      isPointwise(op)
          ? evaluateElementwise(op, operands, type.getShape(), bytes)
      : isReduction       ? evaluateReduction(op, operands.front(), bytes)
      : isa<MatmulOp>(op) ? evaluateMatmul(op, operands, bytes)
      : isa<CumsumOp>(op) ? evaluateCumsum(op, operands.front(), bytes)
      : isa<IotaOp>(op)   ? evaluateIota(op, bytes)
                          : evaluateMovement(value, operands, bytes);
  return succeeded(status) ? getConstantAttr(type, std::move(blob)) : nullptr;
}

FailureOr<SmallVector<TypedAttr>>
nn::evaluate(Operation *op, ArrayRef<Attribute> operands, int64_t maxElements) {
  if (llvm::is_contained(operands, nullptr) || !isEvaluable(op))
    return failure();
  // Constant index operands wait until canonicalization has validated them.
  SmallVector<ConstantData> data;
  for (Attribute operand : operands) {
    std::optional<ConstantData> constant = ConstantData::get(operand);
    if (!constant)
      return failure();
    data.push_back(*constant);
  }

  SmallVector<TypedAttr> results;
  for (OpResult value : op->getOpResults()) {
    if (!getTensorType(value).hasStaticShape())
      return failure();
    results.push_back(evaluateResult(value, operands, data, maxElements));
    if (!results.back())
      return failure();
  }
  return results;
}
