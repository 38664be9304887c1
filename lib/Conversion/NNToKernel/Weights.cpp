// Packing. With panels of 2 and groups of 1, three columns of depth 2 become
//
//   a b c        panel 0: a b  d e
//   d e f   ->   panel 1: c 0  f 0
//
// so that a tile reads its weights from first to last.

#include "Weights.h"

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"
#include "nn/Support/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

Value findStored(Value tensor, SmallVector<AffineExpr> &indices) {
  while (auto transpose = tensor.getDefiningOp<TransposeOp>()) {
    applyPermutationToVector(
        indices, invertPermutationVector(transpose.getPermutation()));
    tensor = transpose.getInput();
  }
  Value narrow = getNarrowConstant(tensor);
  return narrow ? narrow : tensor;
}

bool isKnown(Value tensor) {
  return ConstantData::get(tensor) || getConstantBlocks(tensor);
}

Value evaluateIfKnown(Value result) {
  Operation *op = result.getDefiningOp();
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands())
    matchPattern(operand, m_Constant(&operands.emplace_back()));
  FailureOr<SmallVector<TypedAttr>> values = evaluate(op, operands, INT64_MAX);
  if (failed(values))
    return result;
  OpBuilder b(op);
  return arith::ConstantOp::create(b, op->getLoc(), values->front());
}

Value convertConstant(Kit &b, Value constant, Type element) {
  return getElementType(constant) == element
             ? constant
             : evaluateIfKnown(CastOp::create(b, constant, element));
}

/// The offsets of all positions of some axes, in row-major order.
static SmallVector<int64_t>
listOffsets(ArrayRef<Extent> sizes, ArrayRef<int64_t> strides, int64_t start) {
  SmallVector<int64_t> offsets = {start};
  for (auto [size, stride] : llvm::zip(sizes, strides)) {
    SmallVector<int64_t> finer;
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < size.getStatic(); ++i)
        finer.push_back(offset + i * stride);
    offsets = std::move(finer);
  }
  return offsets;
}

std::optional<StaticWeights> StaticWeights::of(const Weights &weights) {
  std::optional<ConstantData> data = ConstantData::get(weights.source);
  if (!data)
    return std::nullopt;
  // Each index is linear, so every axis of the weights has one stride.
  size_t sumAxis = weights.leading.size();
  SmallVector<int64_t> strides(sumAxis + weights.window.size() + 3);
  int64_t start = 0;
  for (auto [index, stride] : llvm::zip_equal(
           weights.indices, computeSuffixProduct(data->getType().getShape()))) {
    LinearForm form = *LinearForm::of(index, strides.size());
    start += form.evaluate({}, weights.symbols).getStatic() * stride;
    for (auto [sum, coefficient] : llvm::zip(strides, form.coefficients))
      sum += coefficient * stride;
  }
  return StaticWeights{
      data->expand(),
      listOffsets(weights.leading, strides, start),
      listOffsets(weights.window, ArrayRef(strides).drop_front(sumAxis + 2), 0),
      weights.sums,
      weights.columns.getStatic(),
      weights.depth.getStatic(),
      strides[sumAxis],
      strides[sumAxis + 1],
      strides.back()};
}

/// Copies elements as integers `T` of their size, in the packed order.
template <typename T>
static void packElements(const StaticWeights &w, int64_t panel, int64_t group,
                         char *bytes) {
  const T *values = w.data.getValues<T>().data();
  T *next = reinterpret_cast<T *>(bytes);
  for (int64_t block : w.blocks)
    for (int64_t first = 0; first < w.columns; first += panel)
      for (int64_t tap : w.taps)
        for (int64_t k = 0; k < w.depth; k += group)
          for (int64_t sum = 0; sum < w.sums; ++sum) {
            int64_t row = block + tap + sum * w.sumStride;
            for (int64_t n = first; n < first + panel; ++n)
              for (int64_t j = k; j < k + group; ++j)
                *next++ =
                    n < w.columns && j < w.depth
                        ? values[row + n * w.columnStride + j * w.depthStride]
                        : T(0);
          }
}

static Value packConstant(Kit &b, const StaticWeights &w, RankedTensorType type,
                          int64_t panel, int64_t group) {
  AsmResourceBlob blob = allocateBlob(type);
  char *bytes = blob.getMutableData().data();
  size_t size = getElementBytes(type.getElementType());
  if (size == 1)
    packElements<uint8_t>(w, panel, group, bytes);
  else if (size == 2)
    packElements<uint16_t>(w, panel, group, bytes);
  else if (size == 4)
    packElements<uint32_t>(w, panel, group, bytes);
  else
    packElements<uint64_t>(w, panel, group, bytes);
  return createConstant(b, b.getLoc(), type, std::move(blob));
}

/// The element at a position along the weights' own axes.
static Scalar emitRead(Kit &b, const Weights &weights,
                       ArrayRef<Extent> position) {
  Shape indices;
  for (AffineExpr index : weights.indices)
    indices.push_back(LinearForm::of(index, position.size())
                          ->evaluate(position, weights.symbols));
  return b.read(weights.source, indices);
}

Value Weights::pack(Kit &b, Type element, int64_t panel, int64_t group) const {
  if (ConstantData::get(source) && element != getElementType(source)) {
    Weights converted = *this;
    converted.source = convertConstant(b, source, element);
    return converted.pack(b, element, panel, group);
  }
  Shape dims = leading;
  dims.push_back(ceilDiv(columns, panel));
  llvm::append_range(dims, window);
  dims.append({ceilDiv(depth, group), sums, panel, group});
  if (std::optional<StaticWeights> constant = StaticWeights::of(*this)) {
    auto shape = llvm::map_to_vector(dims, std::mem_fn(&Extent::getStatic));
    return packConstant(b, *constant, RankedTensorType::get(shape, element),
                        panel, group);
  }

  // Surplus columns may hold anything, but surplus depths are summed.
  return b.tabulate(dims, element, [&](ArrayRef<Extent> packed) {
    ArrayRef<Extent> inner = packed.take_back(4);
    Extent column = packed[leading.size()] * panel + inner[2];
    Extent k = group == 1 ? inner[0] : inner[0] * group + inner[3];
    Shape position(packed.take_front(leading.size()));
    position.append({inner[1], min(column, columns - 1)});
    llvm::append_range(position,
                       packed.slice(leading.size() + 1, window.size()));
    position.push_back(group == 1 ? k : min(k, depth - 1));
    Scalar value = emitRead(b, *this, position).to(element);
    return group == 1 ? value : b.scalar(b.isLess(k, depth)).select(value, 0);
  });
}

Value Weights::sumColumns(Kit &b) const {
  Shape dims = leading;
  dims.append({sums, columns});
  Type i32 = b.getI32Type();
  if (std::optional<StaticWeights> w = StaticWeights::of(*this)) {
    auto type = RankedTensorType::get(
        llvm::map_to_vector(dims, std::mem_fn(&Extent::getStatic)), i32);
    AsmResourceBlob blob = allocateBlob(type);
    auto *next = reinterpret_cast<uint32_t *>(blob.getMutableData().data());
    const int8_t *values = w->data.getValues<int8_t>().data();
    for (int64_t block : w->blocks)
      for (int64_t sum = 0; sum < sums; ++sum)
        for (int64_t n = 0; n < w->columns; ++n, ++next) {
          *next = 0;
          for (int64_t tap : w->taps)
            for (int64_t k = 0; k < w->depth; ++k)
              *next += values[block + sum * w->sumStride + n * w->columnStride +
                              tap + k * w->depthStride];
        }
    return createConstant(b, b.getLoc(), type, std::move(blob));
  }

  Shape summed = window;
  summed.push_back(depth);
  return b.tabulate(dims, i32, [&](ArrayRef<Extent> outer) {
    auto add = [&](Extent i, const Values &total) -> Values {
      Shape position(outer);
      llvm::append_range(position, delinearize(i, summed));
      return {b.scalar(total[0]) + emitRead(b, *this, position).to(i32)};
    };
    return b.scalar(
        b.emitFor(0, product(summed), 1, Value(b.constant(i32, 0)), add)[0]);
  });
}

} // namespace mlir::nn::kernel
