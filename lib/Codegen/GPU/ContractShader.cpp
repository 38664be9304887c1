// Picks, for each call, one of the ways that a contraction's schedule lists.

#include "MatrixProduct.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::nn::kernel {

static std::string nameVariant(WorkgroupTileAttr tile, int64_t sums) {
  std::string name =
      llvm::formatv("tile {0}x{1}", tile.getHeight(), tile.getWidth() * sums);
  if (MatrixAttr matrix = tile.getMatrix())
    name += llvm::formatv(" matrix {0}x{1}x{2}", matrix.getRows(),
                          matrix.getColumns(), matrix.getDepth());
  return name;
}

/// Returns the number of parts.
static Extent emitChoice(MatrixProduct &product, WorkgroupTilesAttr schedule,
                         ArrayRef<Attribute> tiles) {
  if (tiles.empty())
    return emitRows(product, schedule);
  Kit &b = product.b;
  auto tile = cast<WorkgroupTileAttr>(tiles.front());
  std::string variant = nameVariant(tile, product.sums);
  Value suits = b.isLess(tile.getLeastRows() - 1, product.rows);
  if (!tile.isPortable() && getConstantIntValue(suits) != 0)
    suits = b.both(suits, product.shader.fits(variant));
  return b.extent(b.emitIfValue(
      suits, [&] { return emitTiles(product, tile, variant).get(b); },
      [&] {
        return emitChoice(product, schedule, tiles.drop_front()).get(b);
      }));
}

void emitContractShaders(ShaderBuilder &shader, WorkgroupTilesAttr schedule,
                         ContractOp op) {
  MatrixProduct product(shader, op);
  if (!(product.batches * product.rows * product.columns).is(0))
    product.join(emitChoice(product, schedule, schedule.getTiles().getValue()));
}

} // namespace mlir::nn::kernel
