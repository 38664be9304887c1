// Finds the constants behind weights, and packs or sums any others in kernels.

#include "Weights.h"

#include "ConstantPacker.h"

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

SmallVector<int64_t> Weights::getStaticSizes() const {
  Shape sizes = leading;
  sizes.append({sums, columns});
  llvm::append_range(sizes, window);
  sizes.push_back(depth);
  return llvm::map_to_vector(sizes, std::mem_fn(&Extent::getStatic));
}

SmallVector<int64_t> Weights::findStrides(Value constant) const {
  // Each index is linear, so every axis of the weights has one stride.
  size_t rank = leading.size() + window.size() + 3;
  SmallVector<int64_t> found(1 + rank);
  for (auto [index, stride] : llvm::zip_equal(
           indices, computeSuffixProduct(getTensorType(constant).getShape()))) {
    LinearForm form = *LinearForm::of(index, rank);
    found[0] += form.evaluate({}, symbols).getStatic() * stride;
    for (auto [sum, coefficient] :
         llvm::zip(llvm::drop_begin(found), form.coefficients))
      sum += coefficient * stride;
  }
  return found;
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
  if (ConstantData::get(source)) {
    bool rounds = getElementType(source).isF32() &&
                  isa<Float16Type, BFloat16Type>(element);
    ConstantPacker packer(b, *this, element, panel, group);
    packer.addSource(rounds ? source : convertConstant(b, source, element));
    return packer.create()[0];
  }
  Shape dims = leading;
  dims.push_back(ceilDiv(columns, panel));
  llvm::append_range(dims, window);
  dims.append({ceilDiv(depth, group), sums, panel, group});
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

static void sumConstant(const Weights &weights, const int8_t *values,
                        uint32_t *next) {
  SmallVector<int64_t> found = weights.findStrides(weights.source);
  ArrayRef<int64_t> strides = ArrayRef(found).drop_front();
  Shape outer = weights.leading;
  outer.append({weights.sums, weights.columns});
  SmallVector<int64_t> taps =
      listOffsets(weights.window, strides.drop_front(outer.size()), 0);
  int64_t depth = weights.depth.getStatic();
  for (int64_t column : listOffsets(outer, strides, found[0])) {
    uint32_t total = 0;
    for (int64_t tap : taps)
      for (int64_t k = 0; k < depth; ++k)
        total += values[column + tap + k * strides.back()];
    *next++ = total;
  }
}

Value Weights::sumColumns(Kit &b) const {
  Shape dims = leading;
  dims.append({sums, columns});
  Type i32 = b.getI32Type();
  if (std::optional<ConstantData> data = ConstantData::get(source)) {
    auto type = RankedTensorType::get(
        llvm::map_to_vector(dims, std::mem_fn(&Extent::getStatic)), i32);
    AsmResourceBlob blob = allocateBlob(type);
    sumConstant(*this, data->expand().getValues<int8_t>().data(),
                reinterpret_cast<uint32_t *>(blob.getMutableData().data()));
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
