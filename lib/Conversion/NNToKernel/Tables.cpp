// Lookups in packed tables. A table's rows are the columns of the product that
// a language model ends in, so packing it as that product's weights lets the
// two share one constant.

#include "ConstantPacker.h"
#include "PackedWeights.h"
#include "Products.h"

#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"
#include "nn/Support/Halves.h"

namespace mlir::nn::kernel {

namespace {
struct Lookup {
  /// Nothing unless `op` takes whole rows from a known table.
  static std::optional<Lookup> of(Operation *op);

  /// `read` takes the row and the position in it.
  void replace(Kit &b, function_ref<Scalar(Scalar, Scalar)> read) const;

  Operation *op;
  Value ids;
  Weights table;
};
} // namespace

std::optional<Lookup> Lookup::of(Operation *op) {
  if (!isa<EmbeddingOp, GatherOp>(op))
    return std::nullopt;
  OpOperand &use = op->getOpOperand(isa<EmbeddingOp>(op));
  std::optional<WeightsUse> axes = WeightsUse::of(use);
  if (!axes || !isKnown(use.get()) ||
      getTensorType(use.get()).getNumElements() <= kSmallConstantElements)
    return std::nullopt;
  Weights table;
  table.source = use.get();
  table.columns = getTensorType(use.get()).getDimSize(axes->featureAxis);
  table.depth = getTensorType(use.get()).getDimSize(axes->depthAxis);
  table.indices.assign(2, table.columnAxis());
  table.indices[axes->depthAxis] = table.depthAxis();
  return Lookup{op, op->getOperand(isa<GatherOp>(op)), table};
}

void Lookup::replace(Kit &b, function_ref<Scalar(Scalar, Scalar)> read) const {
  Shape dims = b.getShape(ids);
  dims.push_back(table.depth);
  Value rows =
      b.map(dims, getElementType(op->getResult(0)), Indexed(ids),
            [&](ArrayRef<Scalar> id) {
              Scalar row = id[0].to(b.getIndexType()),
                     count = b.index(table.columns);
              row = (row < 0).select(row + count, row).clampIndex(count);
              return read(row.asUnsigned(),
                          b.getIndices(dims.size()).back().asUnsigned());
            });
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, op, rows);
}

static void readBlocks(Kit &b, const Lookup &lookup, const PackedBlocks &packed,
                       int64_t panel) {
  BlocksAttr format = packed.format;
  lookup.replace(b, [&](Scalar row, Scalar k) {
    Scalar lane = row % panel, depth = k % packed.depth;
    auto readBits = [&](Scalar word, Scalar shift, int64_t bits) {
      Scalar all =
          b.extract(packed.tensor, {row / panel, k / packed.depth, word});
      all = all.apply<arith::ShRUIOp>(shift.to(b.getI32Type()));
      return bits == 32 ? all : all & all.like(llvm::maxUIntN(bits));
    };
    auto readHeader = [&](int64_t first, int64_t bits) {
      Scalar word = lane / (32 / bits) + first;
      return readBits(word, lane % (32 / bits) * bits, bits);
    };
    Type stored = format.getScale();
    Scalar scale = readHeader(0, stored.getIntOrFloatBitWidth());
    scale = stored.isF32()
                ? b.scalar(arith::BitcastOp::create(b, stored, scale))
                : widenBits(b, scale, stored);
    Scalar word = depth / format.getDepthsPerWord() * panel + lane;
    Scalar value =
        readBits(word + format.getHeaderWords(panel),
                 format.getShift(depth.to(b.getI32Type(), /*toUnsigned=*/true)),
                 format.getBits());
    value = value - (format.storesZeroPoints()
                         ? readHeader(format.getScaleWords(panel), 8)
                         : value.like(format.getZeroPoint()));
    return value.to(b.getF32Type()) * scale;
  });
}

/// If a contraction's `weights` have the elements of `packed`, a copy of them.
static Value findTwin(Kit &b, Value packed, Value weights) {
  if (packed.getType() != weights.getType() ||
      getPackedData(packed)->getBytes() != getPackedData(weights)->getBytes())
    return {};
  return b.clone(*weights.getDefiningOp())->getResult(0);
}

/// If the constant `weights` of a contraction are the table, reads them.
static bool readTied(Kit &b, const Lookup &lookup, Value weights) {
  ArrayRef<int64_t> shape = getTensorType(weights).getShape();
  const Weights &table = lookup.table;
  Type element = getElementType(table.source);
  if (shape.size() != 5 || element != getElementType(weights) || shape[2] != 1)
    return false;
  int64_t panel = shape[3], group = shape[4];
  if (!ceilDiv(table.columns, panel).is(shape[0]) ||
      !ceilDiv(table.depth, group).is(shape[1]))
    return false;
  Value packed = findTwin(b, table.pack(b, element, panel, group), weights);
  if (!packed)
    return false;
  lookup.replace(b, [&](Scalar row, Scalar k) {
    return b.extract(
        packed, {row / panel, k / group, b.index(0), row % panel, k % group});
  });
  return true;
}

void lowerTables(Operation *root, TargetAttr target) {
  Values matrices, blockMatrices;
  root->walk([&](ContractOp op) {
    Value rhs = op.getRhs();
    if (op.getPanel() &&
        (ConstantData::get(rhs) || rhs.getDefiningOp<PackedOp>()))
      (op.getBlocks() ? blockMatrices : matrices).push_back(rhs);
  });
  root->walk([&](Operation *op) {
    std::optional<Lookup> lookup = Lookup::of(op);
    if (!lookup)
      return;
    Kit b(op->getLoc(), op);
    int64_t panel = choosePanel(target, b.getF32Type(), lookup->table.columns);
    if (auto blocks =
            PackedBlocks::pack(b, target.getCpu(), lookup->table, panel, {})) {
      for (Value matrix : blockMatrices)
        if (Value twin = findTwin(b, blocks->tensor, matrix)) {
          blocks->tensor = twin;
          break;
        }
      return readBlocks(b, *lookup, *blocks, panel);
    }
    if (ConstantData::get(lookup->table.source))
      for (Value matrix : matrices)
        if (readTied(b, *lookup, matrix))
          return;
  });
}

} // namespace mlir::nn::kernel
