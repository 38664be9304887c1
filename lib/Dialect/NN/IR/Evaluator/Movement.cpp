//===- Movement.cpp - Evaluates the ops that rearrange elements -----------===//

#include "Evaluator/Kernels.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// Strided elements of a buffer. Offsets and strides count elements.
struct View {
  int64_t offset = 0;
  SmallVector<int64_t> strides;
};
} // namespace

template <size_t Size>
static void copyRows(ArrayRef<int64_t> shape, char *to, const View &toView,
                     const char *from, const View &fromView) {
  RowWalker walker(shape, {toView.strides, fromView.strides});
  int64_t length = walker.getRowLength();
  int64_t toStep = walker.getRowStride(0) * Size;
  int64_t fromStep = walker.getRowStride(1) * Size;
  walker.forEachRow([&](ArrayRef<int64_t> offsets) {
    char *target = to + (toView.offset + offsets[0]) * Size;
    const char *source = from + (fromView.offset + offsets[1]) * Size;
    if (toStep == Size && fromStep == Size) {
      std::memcpy(target, source, length * Size);
      return;
    }
    for (int64_t i = 0; i < length; ++i)
      std::memcpy(target + i * toStep, source + i * fromStep, Size);
  });
}

static void copyElements(ArrayRef<int64_t> shape, char *to, const View &toView,
                         const ConstantData &from, const View &fromView) {
  // The rows of a transposition stay in the cache if they are short.
  constexpr int64_t kBlock = 256;
  if (shape.size() > 1 && shape.back() > kBlock &&
      fromView.strides.back() > 1) {
    SmallVector<int64_t> part(shape);
    for (int64_t start = 0; start < shape.back(); start += kBlock) {
      part.back() = std::min(kBlock, shape.back() - start);
      copyElements(
          part, to,
          {toView.offset + start * toView.strides.back(), toView.strides}, from,
          {fromView.offset + start * fromView.strides.back(),
           fromView.strides});
    }
    return;
  }
  size_t size = getElementBytes(from.getType().getElementType());
  auto *copy = size == 1   ? copyRows<1>
               : size == 2 ? copyRows<2>
               : size == 4 ? copyRows<4>
                           : copyRows<8>;
  copy(shape, to, toView, from.getBytes().data(), fromView);
}

static View getView(const ConstantData &data) {
  return {0, getBroadcastStrides(data, data.getType().getRank())};
}

namespace {
/// Fills one result, which has at least one element.
struct Mover {
  OpResult value;
  ArrayRef<ConstantData> operands;
  char *result;
  ArrayRef<int64_t> shape = getTensorType(value).getShape();
  View whole = {0, computeStrides(shape)};

  LogicalResult copyFrom(const View &view) {
    copyElements(shape, result, whole, operands[0], view);
    return success();
  }

  LogicalResult move(TransposeOp op) {
    return copyFrom({0, applyPermutation(getView(operands[0]).strides,
                                         op.getPermutation())});
  }

  LogicalResult move(ReshapeOp) { return copyFrom(whole); }

  LogicalResult move(BroadcastOp) {
    return copyFrom({0, getBroadcastStrides(operands[0], shape.size())});
  }

  LogicalResult move(SliceOp op) {
    ShapeContext context;
    View view = getView(operands[0]);
    for (auto [stride, first, step, extent] : llvm::zip(
             view.strides, op.getOffsets(context), op.getAllSteps(), shape)) {
      view.offset += first.getStatic() * stride;
      stride *= extent > 1 ? step : 0;
    }
    return copyFrom(view);
  }

  LogicalResult move(SplitOp op) {
    View view = getView(operands[0]);
    for (int64_t size : op.getStaticSizes().take_front(value.getResultNumber()))
      view.offset += size * view.strides[op.getAxis()];
    return copyFrom(view);
  }

  LogicalResult move(TileOp op) {
    SmallVector<int64_t> doubled;
    View view;
    for (auto [count, extent, stride] :
         llvm::zip(op.getStaticRepeats(), operands[0].getType().getShape(),
                   getView(operands[0]).strides)) {
      doubled.append({count, extent});
      view.strides.append({0, stride});
    }
    copyElements(doubled, result, {0, computeStrides(doubled)}, operands[0],
                 view);
    return success();
  }

  LogicalResult move(ConcatOp op) {
    View target = whole;
    for (const ConstantData &input : operands) {
      ArrayRef<int64_t> part = input.getType().getShape();
      copyElements(part, result, target, input, getView(input));
      target.offset += part[op.getAxis()] * whole.strides[op.getAxis()];
    }
    return success();
  }

  LogicalResult move(PadOp op) {
    if (op.getMode() != PadMode::Constant)
      return failure();
    if (op.getValue())
      copyElements(shape, result, whole, operands[1],
                   {0, SmallVector<int64_t>(shape.size(), 0)});
    else
      std::memset(result, 0,
                  computeProduct(shape) *
                      getElementBytes(getElementType(value)));

    View target = whole, source = getView(operands[0]);
    SmallVector<int64_t> kept(operands[0].getType().getShape());
    for (auto [axis, low] : llvm::enumerate(op.getStaticLow())) {
      int64_t first = std::max<int64_t>(low, 0);
      kept[axis] = std::min(kept[axis] + low, shape[axis]) - first;
      if (kept[axis] <= 0)
        return success();
      target.offset += first * target.strides[axis];
      source.offset += (first - low) * source.strides[axis];
    }
    copyElements(kept, result, target, operands[0], source);
    return success();
  }

  /// Takes slices along `axis` of `table`. The axes of `indices` start at axis
  /// `position` of the result.
  LogicalResult gather(const ConstantData &table, const ConstantData &indices,
                       int64_t axis, int64_t position, bool wraps) {
    SmallVector<int64_t> slice(table.getType().getShape());
    View source = getView(table), target = whole;
    int64_t extent = slice[axis], stride = source.strides[axis];
    slice.erase(slice.begin() + axis);
    source.strides.erase(source.strides.begin() + axis);
    auto *first = target.strides.begin() + position;
    target.strides.erase(first, first + indices.getType().getRank());
    int64_t step = computeProduct(ArrayRef(slice).drop_front(position));

    for (int64_t i = 0, e = indices.getNumElements(); i < e; ++i) {
      int64_t index = indices.getInteger(i);
      if (index < (wraps ? -extent : 0) || index >= extent)
        return failure();
      source.offset = (index < 0 ? index + extent : index) * stride;
      target.offset = i * step;
      copyElements(slice, result, target, table, source);
    }
    return success();
  }

  LogicalResult move(GatherOp op) {
    return gather(operands[0], operands[1], op.getAxis(), op.getAxis(),
                  /*wraps=*/true);
  }

  LogicalResult move(EmbeddingOp op) {
    return gather(operands[1], operands[0], op.getOrder().indexOf('C'), 0,
                  /*wraps=*/false);
  }
};
} // namespace

LogicalResult nn::evaluateMovement(OpResult value,
                                   ArrayRef<ConstantData> operands,
                                   char *result) {
  if (getTensorType(value).getNumElements() == 0)
    return success();
  Mover mover{value, operands, result};
  return TypeSwitch<Operation *, LogicalResult>(value.getOwner())
      .Case<BroadcastOp, ConcatOp, EmbeddingOp, GatherOp, PadOp, ReshapeOp,
            SliceOp, SplitOp, TileOp, TransposeOp>(
          [&](auto op) { return mover.move(op); })
      .Default(failure());
}
