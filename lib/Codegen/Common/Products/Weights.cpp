#include "Weights.h"

#include "nn/Codegen/Common/Access.h"
#include "nn/Codegen/Common/Generics.h"
#include "nn/Dialect/Constants.h"
#include "nn/Dialect/MovementOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

Value skipTransposes(Value tensor, SmallVector<AffineExpr> &indices) {
  while (auto transpose = tensor.getDefiningOp<TransposeOp>()) {
    applyPermutationToVector(
        indices, invertPermutationVector(transpose.getPermutation()));
    tensor = transpose.getInput();
  }
  return tensor;
}

namespace {
/// Constant weights as strides into their elements.
struct StaticWeights {
  ConstantData data;
  /// The element at which each leading position, and each tap, starts.
  SmallVector<int64_t> blocks, taps;
  int64_t sums, columns, depth;
  int64_t sumStride, columnStride, depthStride;

  static std::optional<StaticWeights> of(const Weights &weights);
};
} // namespace

/// The offsets of all positions of some axes, in row-major order.
static SmallVector<int64_t>
listOffsets(ArrayRef<Index> sizes, ArrayRef<int64_t> strides, int64_t start) {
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

template <typename T, typename Read>
static void packElements(const StaticWeights &w, int64_t panel, int64_t group,
                         char *bytes, Read read) {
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
                        ? T(read(row + n * w.columnStride + j * w.depthStride))
                        : T(0);
          }
}

static Value packConstant(ImplicitLocOpBuilder &b, const StaticWeights &w,
                          RankedTensorType type, int64_t panel, int64_t group) {
  AsmResourceBlob blob = allocateBlob(type);
  char *bytes = blob.getMutableData().data();
  auto copyAs = [&](auto sample) {
    using T = decltype(sample);
    const T *values = w.data.getValues<T>().data();
    packElements<T>(w, panel, group, bytes,
                    [=](int64_t i) { return values[i]; });
  };
  Type element = type.getElementType();
  size_t size = getElementBytes(element);
  if (element != w.data.getType().getElementType())
    packElements<float>(w, panel, group, bytes,
                        [&](int64_t i) { return w.data.getDouble(i); });
  else if (size == 1)
    copyAs(uint8_t());
  else if (size == 2)
    copyAs(uint16_t());
  else if (size == 4)
    copyAs(uint32_t());
  else
    copyAs(uint64_t());
  return createConstant(b, b.getLoc(), type, std::move(blob));
}

/// The element at a position along the weights' own axes.
static Value emitRead(ImplicitLocOpBuilder &b, const Weights &weights,
                      ArrayRef<Index> position) {
  Values indices;
  for (AffineExpr index : weights.indices)
    indices.push_back(LinearForm::of(index, position.size())
                          ->evaluate(position, weights.symbols)
                          .get(b));
  return tensor::ExtractOp::create(b, weights.source, indices);
}

Value Weights::pack(ImplicitLocOpBuilder &b, Type element, int64_t panel,
                    int64_t group) const {
  SmallVector<Index> dims = leading;
  dims.push_back(ceilDiv(columns, panel));
  llvm::append_range(dims, window);
  dims.append({ceilDiv(depth, group), sums, panel, group});
  if (std::optional<StaticWeights> constant = StaticWeights::of(*this)) {
    auto shape = llvm::map_to_vector(dims, std::mem_fn(&Index::getStatic));
    return packConstant(b, *constant, RankedTensorType::get(shape, element),
                        panel, group);
  }

  return emitTensor(b, dims, element, [&](ArrayRef<Index> packed) {
    ArrayRef<Index> inner = packed.take_back(4);
    Index column = packed[leading.size()] * panel + inner[2];
    Index k = group == 1 ? inner[0] : inner[0] * group + inner[3];
    SmallVector<Index> position(packed.take_front(leading.size()));
    position.append({inner[1], min(column, columns - 1)});
    llvm::append_range(position,
                       packed.slice(leading.size() + 1, window.size()));
    position.push_back(group == 1 ? k : min(k, depth - 1));
    Value value = convertScalar(b, emitRead(b, *this, position), element);
    if (group == 1)
      return value;
    return b.createOrFold<arith::SelectOp>(isLess(b, k, depth), value,
                                           emitNumber(b, element, 0));
  });
}

Value Weights::sumColumns(ImplicitLocOpBuilder &b) const {
  SmallVector<Index> dims = leading;
  dims.append({sums, columns});
  Type i32 = b.getI32Type();
  if (std::optional<StaticWeights> w = StaticWeights::of(*this)) {
    auto type = RankedTensorType::get(
        llvm::map_to_vector(dims, std::mem_fn(&Index::getStatic)), i32);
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

  SmallVector<Index> summed = window;
  summed.push_back(depth);
  return emitTensor(b, dims, i32, [&](ArrayRef<Index> outer) {
    auto add = [&](Index i, const Values &total) -> Values {
      SmallVector<Index> position(outer);
      llvm::append_range(position, delinearize(i, summed));
      return {arith::AddIOp::create(
          b, total[0], convertScalar(b, emitRead(b, *this, position), i32))};
    };
    return emitFor(b, 0, product(summed), 1, emitNumber(b, i32, 0), add)[0];
  });
}

} // namespace mlir::nn::kernel
