// Packs `nn.dequantize_blocks` of constants, in the fewest bits that hold them.

#include "Blocks.h"

#include "ConstantPacker.h"

#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn::kernel {

namespace {
/// The integers and zero points of constant blocks, counted from their least.
class BlockIntegers {
public:
  explicit BlockIntegers(DequantizeBlocksOp op)
      : flip(op.getIsUnsigned() ? 0 : 0x80),
        values(ConstantData::get(op.getInput())->expand()),
        zeros(ConstantData::get(op.getZeroPoint())->expand()) {
    for (const ConstantData *part : {&values, &zeros})
      for (uint8_t byte : part->getValues<uint8_t>()) {
        least = std::min<uint8_t>(least, byte ^ flip);
        most = std::max<uint8_t>(most, byte ^ flip);
      }
  }

  int64_t getFewestBits() const {
    return most - least < 4 ? 2 : most - least < 16 ? 4 : 8;
  }

  /// -1 if they differ.
  int64_t getZeroPoint() const {
    ArrayRef<uint8_t> all = zeros.getValues<uint8_t>();
    return llvm::all_equal(all) ? (all[0] ^ flip) - least : -1;
  }

  TypedAttr storeValues() const {
    return getFewestBits() == 2   ? store<2>(values)
           : getFewestBits() == 4 ? store<4>(values)
                                  : store<8>(values);
  }
  TypedAttr storeZeros() const { return store<8>(zeros); }

private:
  /// Bytes with the integers of `part` side by side, the first lowest.
  template <int Bits>
  TypedAttr store(const ConstantData &part) const {
    constexpr int64_t perByte = 8 / Bits;
    int64_t count = part.getNumElements();
    auto type = part.getType().clone({(count + perByte - 1) / perByte});
    AsmResourceBlob blob = allocateBlob(type);
    char *to = blob.getMutableData().data();
    auto join = [from = part.getValues<uint8_t>().data(), flip = flip,
                 least = least](int64_t byte, int64_t integers) {
      int joined = 0;
      for (int64_t i = 0; i < integers; ++i)
        joined |= ((from[byte * perByte + i] ^ flip) - least) << i * Bits;
      return static_cast<char>(joined);
    };
    for (int64_t byte = 0; byte < count / perByte; ++byte)
      to[byte] = join(byte, perByte);
    if (count % perByte != 0)
      to[count / perByte] = join(count / perByte, count % perByte);
    return getConstantAttr(type, std::move(blob));
  }

  /// Makes a byte's order that of an unsigned one.
  uint8_t flip, least = UINT8_MAX, most = 0;
  ConstantData values, zeros;
};
} // namespace

std::optional<PackedBlocks> PackedBlocks::pack(Kit &b, CpuAttr cpu,
                                               const Weights &weights,
                                               int64_t panel, LhsForm lhs) {
  DequantizeBlocksOp op = getConstantBlocks(weights.source);
  if (!op || weights.indices[op.getAxis()] != weights.depthAxis())
    return std::nullopt;
  BlockIntegers integers(op);
  int64_t whole = weights.depth.getStatic(), bits = integers.getFewestBits();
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

  Value scales = getNarrowConstant(op.getScale());
  scales = scales ? scales : op.getScale();
  auto format =
      BlocksAttr::get(b.getContext(), bits, cpu ? cpu.getBlockGroup(bits) : 1,
                      getElementType(scales), integers.getZeroPoint());
  ConstantPacker packer(b, weights, b.getI32Type(), panel);
  packer.op.blocks = format;
  packer.op.block = b.getI64IntegerAttr(depth);
  packer.op.source_bits = b.getI64IntegerAttr(integers.getFewestBits());
  packer.op.source_block = b.getI64IntegerAttr(op.getBlock());
  packer.addSource(op.getInput(), integers.storeValues());
  packer.addSource(scales);
  if (format.storesZeroPoints())
    packer.addSource(op.getZeroPoint(), integers.storeZeros());
  return PackedBlocks{format, depth, isScaled, packer.create()[0]};
}

} // namespace mlir::nn::kernel
