// Packs `nn.dequantize_blocks` of constants, in the fewest bits that hold them.

#include "Blocks.h"

#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn::kernel {

namespace {
class BlockPacker {
public:
  BlockPacker(DequantizeBlocksOp op, const Weights &weights)
      : flip(op.getIsUnsigned() ? 0 : 0x80), block(op.getBlock()),
        values(view(weights, op.getInput())),
        zeros(view(weights, op.getZeroPoint())),
        scales(view(weights, op.getScale())) {
    for (const StaticWeights *part : {&values, &zeros})
      for (uint8_t byte : part->data.getValues<uint8_t>()) {
        least = std::min<uint8_t>(least, byte ^ flip);
        most = std::max<uint8_t>(most, byte ^ flip);
      }
  }

  BlocksAttr describe(CpuAttr cpu, int64_t bits) const {
    Type scale = scales.data.getType().getElementType();
    ArrayRef<uint8_t> all = zeros.data.getValues<uint8_t>();
    return BlocksAttr::get(scale.getContext(), bits,
                           cpu ? cpu.getBlockGroup(bits) : 1, scale,
                           llvm::all_equal(all) ? int64_t{read(zeros, 0)} : -1);
  }

  int64_t getFewestBits() const {
    return most - least < 4 ? 2 : most - least < 16 ? 4 : 8;
  }

  /// `words` start as zeros, which surplus columns keep.
  void write(BlocksAttr format, int64_t panel, int64_t depth,
             uint32_t *words) const {
    int64_t width = values.sums * panel;
    SmallVector<int64_t> shifts;
    for (int64_t k = 0; k < depth; ++k)
      shifts.push_back(format.getShift(k));
    for (size_t batch = 0; batch < values.blocks.size(); ++batch)
      for (int64_t first = 0; first < values.columns; first += panel)
        for (size_t tap = 0; tap < values.taps.size(); ++tap)
          for (int64_t k = 0; k < values.depth; k += depth) {
            for (int64_t lane = 0; lane < width; ++lane)
              if (int64_t column = first + lane % panel;
                  column < values.columns)
                writeColumn(format, {batch, tap, lane / panel, column, k},
                            shifts, words, lane, width);
            words += format.getWords(width, depth);
          }
  }

private:
  struct Place {
    size_t batch, tap;
    int64_t sum, column, depth;
  };

  static StaticWeights view(Weights weights, Value part) {
    Value narrow = getNarrowConstant(part);
    weights.source = narrow ? narrow : part;
    return *StaticWeights::of(weights);
  }

  static int64_t locate(const StaticWeights &part, const Place &at, int64_t k) {
    return part.locate(part.blocks[at.batch] + part.taps[at.tap], at.sum,
                       at.column) +
           k * part.depthStride;
  }

  uint32_t read(const StaticWeights &part, int64_t index) const {
    return (part.data.getValues<uint8_t>()[index] ^ flip) - least;
  }

  void writeColumn(BlocksAttr format, const Place &at, ArrayRef<int64_t> shifts,
                   uint32_t *words, int64_t lane, int64_t width) const {
    size_t size = getElementBytes(format.getScale());
    auto *bytes = reinterpret_cast<char *>(words);
    std::memcpy(
        bytes + lane * size,
        &scales.data.getBytes()[locate(scales, at, at.depth / block) * size],
        size);
    uint32_t zero = read(zeros, locate(zeros, at, at.depth / block));
    if (format.storesZeroPoints())
      bytes[width * size + lane] = static_cast<char>(zero);
    words += format.getHeaderWords(width) + lane;
    int64_t index = locate(values, at, at.depth),
            left = values.depth - at.depth;
    size_t perWord = format.getDepthsPerWord();
    for (size_t k = 0; k < shifts.size(); words += width)
      for (size_t end = k + perWord; k < end; ++k, index += values.depthStride)
        *words |= (int64_t(k) < left ? read(values, index) : zero) << shifts[k];
  }

  /// Makes a byte's order that of an unsigned one.
  uint8_t flip, least = UINT8_MAX, most = 0;
  int64_t block;
  StaticWeights values, zeros, scales;
};
} // namespace

std::optional<PackedBlocks> PackedBlocks::pack(Kit &b, CpuAttr cpu,
                                               const Weights &weights,
                                               int64_t panel, LhsForm lhs) {
  DequantizeBlocksOp op = getConstantBlocks(weights.source);
  if (!op || weights.indices[op.getAxis()] != weights.depthAxis())
    return std::nullopt;
  BlockPacker packer(op, weights);
  int64_t whole = weights.depth.getStatic(), bits = packer.getFewestBits();
  bool isOneBlock = op.getBlock() >= whole;
  bool isScaled = lhs.block != 0 && cpu && cpu.getBlockGroup(bits) > 1 &&
                  lhs.block % (32 / bits) == 0 && lhs.block <= 1 << 15 &&
                  (isOneBlock || op.getBlock() % lhs.block == 0);
  int64_t depth = isScaled ? lhs.block : op.getBlock();
  // A long sum is scheduled in parts of whole blocks.
  constexpr int64_t longest = 256;
  if (isOneBlock && !isScaled)
    depth =
        roundUp(ceilDiv(whole, ceilDiv(whole, longest)), 32 / bits).getStatic();
  while (bits < 8 && depth % (32 / bits) != 0)
    bits *= 2;
  if (depth % 4 != 0 || (whole % depth != 0 && !lhs.endsInDepth))
    return std::nullopt;

  BlocksAttr format = packer.describe(cpu, bits);
  Shape dims = weights.leading;
  dims.push_back(ceilDiv(weights.columns, panel));
  llvm::append_range(dims, weights.window);
  dims.append(
      {ceilDiv(whole, depth), format.getWords(weights.sums * panel, depth)});
  auto type = RankedTensorType::get(
      llvm::map_to_vector(dims, std::mem_fn(&Extent::getStatic)),
      b.getI32Type());
  AsmResourceBlob blob = allocateBlob(type);
  llvm::fill(blob.getMutableData(), 0);
  packer.write(format, panel, depth,
               reinterpret_cast<uint32_t *>(blob.getMutableData().data()));
  return PackedBlocks{format, depth, isScaled,
                      createConstant(b, b.getLoc(), type, std::move(blob))};
}

} // namespace mlir::nn::kernel
