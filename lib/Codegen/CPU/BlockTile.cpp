// The steps of a register tile whose weights are `#nnk.blocks`. A vector of
// words holds several depths of one vector of columns:
//
//   on floats     dot += x * ((word >> shift & mask) - zero), and after the
//   block
//                 sum += dot * scale
//   on integers   dot += bytes . (word >> shift & masks), and after the block
//                 sum += (dot * data's scale - zero * data's total) * scale

#include "DotProducts.h"
#include "PassDetail.h"
#include "RegisterTile.h"

#include "nn/Support/Sums.h"

namespace mlir::nn::kernel {

namespace {
/// One vector of columns in a block.
class BlockColumns {
public:
  BlockColumns(Kit &b, const ContractShape &shape, const Pointer &block,
               int64_t vector)
      : b(b), format(ContractOp(shape.op).getBlocksAttr()), block(block),
        lanes(shape.lanes), width(shape.sums * shape.panel),
        first(vector * lanes) {}

  Scalar loadScale() const {
    return loadHeader(0, format.getScale()).to(b.getF32Type());
  }

  Scalar loadZeroPoint() const {
    if (!format.storesZeroPoints())
      return b.constant(Width(lanes).of(b.getF32Type()), format.getZeroPoint());
    return loadHeader(format.getScaleWords(width), b.getI8Type())
        .asUnsigned()
        .to(b.getI32Type())
        .to(b.getF32Type());
  }

  Scalar loadWords(Extent index) const {
    return b.scalar(
        (block + (index * width + (format.getHeaderWords(width) + first)))
            .load(b, lanes));
  }

  /// The integers from `depth` on, `group` to a lane.
  Scalar extract(Scalar words, int64_t depth, int64_t group) const {
    uint32_t mask = 0;
    for (int64_t bit = 0; bit < 32; bit += 32 / group)
      mask |= llvm::maxUIntN(format.getBits()) << bit;
    return words.apply<arith::ShRUIOp>(words.like(format.getShift(depth))) &
           words.like(static_cast<int32_t>(mask));
  }

  /// The integers at `depth` less their zero point, as floats.
  Scalar widen(Scalar words, int64_t depth) const {
    int64_t bits = format.getBits();
    if (format.getZeroPoint() != 1 << (bits - 1))
      return extract(words, depth, 1).to(b.getF32Type()) - loadZeroPoint();
    // Flipping its top bit subtracts that from an integer, if it reads as
    // signed.
    auto signs =
        static_cast<int32_t>(UINT32_MAX / llvm::maxUIntN(bits) << (bits - 1));
    Scalar top = words.apply<arith::XOrIOp>(words.like(signs));
    top =
        top.apply<arith::ShLIOp>(top.like(32 - bits - format.getShift(depth)));
    return top.apply<arith::ShRSIOp>(top.like(32 - bits)).to(b.getF32Type());
  }

private:
  Scalar loadHeader(int64_t word, Type element) const {
    return b.scalar(
        Pointer{(block + word).rebase(b).buffer, element, first}.load(b,
                                                                      lanes));
  }

  Kit &b;
  BlocksAttr format;
  Pointer block;
  int64_t lanes, width, first;
};

class BlockEmitter {
public:
  BlockEmitter(Kit &b, const ContractShape &shape, ArrayRef<Pointer> blocks)
      : b(b), shape(shape), format(ContractOp(shape.op).getBlocksAttr()),
        perWord(format.getDepthsPerWord()),
        words(shape.depth.getStatic() / perWord) {
    for (const Pointer &block : blocks)
      for (int64_t vector = 0; vector < shape.getVectors(); ++vector)
        columns.emplace_back(b, shape, block, vector);
  }

  /// Calls `use` with each depth's vectors of unscaled weights, and the carried
  /// values.
  Values
  forEachDepth(const Values &initial,
               function_ref<void(Extent, const Values &, Values &)> use) {
    return emitSum(b, 0, words, 1, initial, [&](Extent word, Values carried) {
      Scalars loaded = loadWords(word);
      for (int64_t depth = 0; depth < perWord; ++depth) {
        Values weights;
        for (auto [vector, bits] : llvm::zip_equal(columns, loaded))
          weights.push_back(vector.widen(bits, depth));
        use(word * perWord + depth, weights, carried);
      }
      return carried;
    });
  }

  Scalars loadScales() const {
    return llvm::map_to_vector(columns, std::mem_fn(&BlockColumns::loadScale));
  }

  Values multiplyFloats(ArrayRef<Pointer> lhs, Values sums) {
    auto addDepth = [&](Extent k, const Values &weights, Values &dots) {
      for (auto [row, start] : llvm::enumerate(lhs)) {
        Value x = loadRepeated(b, shape, start + k * shape.lhs.strides.back());
        for (auto [j, w] : llvm::enumerate(weights)) {
          Value &dot = dots[row * weights.size() + j];
          dot = emitMultiplyAdd(b, x, w, dot);
        }
      }
    };
    Value zero = b.constant(sums[0].getType(), 0);
    Values dots = forEachDepth(Values(sums.size(), zero), addDepth);
    Scalars scales = loadScales();
    for (auto [i, sum] : llvm::enumerate(sums))
      sum = emitMultiplyAdd(b, dots[i], scales[i % scales.size()], sum);
    return sums;
  }

  Values multiplyIntegers(const BlockOperands &operands, Values sums) {
    // Eight steps of 4-bit weights fit in a short sum.
    int64_t together = std::max<int64_t>(8 * shape.group / perWord, 1);
    while (words % together != 0)
      --together;
    Value zero = b.constant(Width(shape.lanes).of(b.getI32Type()), 0);
    Values dots =
        b.emitFor(0, words, together, Values(sums.size(), zero),
                  [&](Extent first, const Values &now) {
                    return addDots(operands.lhs, first, together, now);
                  });
    for (auto [j, vector] : llvm::enumerate(columns)) {
      Scalar scale = vector.loadScale(), zeroPoint = vector.loadZeroPoint();
      Scalar against =
          flipsSign() ? zeroPoint.like(128) - zeroPoint : -zeroPoint;
      for (size_t row = 0; row < operands.lhs.size(); ++row) {
        size_t i = row * columns.size() + j;
        Value total = operands.totals[row].load(b, shape.lanes, /*stride=*/0);
        Value unit = operands.scales[row].load(b, shape.lanes, /*stride=*/0);
        Value dot = b.scalar(dots[i]).to(b.getF32Type());
        Value real = emitMultiplyAdd(b, dot, unit, against * b.scalar(total));
        sums[i] = emitMultiplyAdd(b, real, scale, sums[i]);
      }
    }
    return sums;
  }

private:
  Scalars loadWords(Extent index) const {
    return llvm::map_to_vector(columns, [&](const BlockColumns &vector) {
      return vector.loadWords(index);
    });
  }

  /// sdot reads both operands as signed.
  bool flipsSign() const {
    return format.getBits() == 8 &&
           shape.cpu.getIntegerDot() == IntegerDot::SignedQuads;
  }

  Values addDots(ArrayRef<Pointer> lhs, Extent first, int64_t count,
                 Values dots) {
    VectorType type =
        Width(shape.lanes * shape.group).of(shape.lhs.elementType);
    SmallVector<ShortSum> shorts(dots.size());
    for (int64_t word = 0; word < count; ++word) {
      Scalars loaded = loadWords(first + word);
      for (int64_t depth = 0; depth < perWord; depth += shape.group) {
        Values weights;
        for (auto [vector, bits] : llvm::zip_equal(columns, loaded)) {
          Scalar w = b.scalar(vector::BitCastOp::create(
              b, type, vector.extract(bits, depth, shape.group)));
          weights.push_back(flipsSign() ? w.apply<arith::XOrIOp>(w.like(-128))
                                        : w);
        }
        for (auto [row, start] : llvm::enumerate(lhs)) {
          Value x = loadRepeated(b, shape,
                                 start + ((first + word) * perWord + depth));
          for (auto [j, w] : llvm::enumerate(weights)) {
            size_t i = row * columns.size() + j;
            if (shape.group == 2)
              dots[i] = emitDot(b, shape.cpu, x, w, dots[i]);
            else if (shape.cpu.hasShortSums())
              shorts[i].add(b, shape.cpu, w, x);
            else
              dots[i] = emitMixedDot(b, shape.cpu, w, x, dots[i]);
          }
        }
      }
    }
    for (auto [dot, pending] : llvm::zip_equal(dots, shorts))
      dot = pending.drainInto(b, shape.cpu, dot);
    return dots;
  }

  Kit &b;
  const ContractShape &shape;
  BlocksAttr format;
  int64_t perWord, words;
  std::vector<BlockColumns> columns;
};
} // namespace

Values emitBlockProducts(Kit &b, const ContractShape &shape,
                         const BlockOperands &operands, Values sums) {
  BlockEmitter emitter(b, shape, operands.rhs);
  return operands.scales.empty()
             ? emitter.multiplyFloats(operands.lhs, std::move(sums))
             : emitter.multiplyIntegers(operands, std::move(sums));
}

void emitUnpack(Kit &b, const ContractShape &shape, const Pointer &from,
                Extent count, const Pointer &to) {
  int64_t width = shape.sums * shape.panel;
  b.emitFor(0, count, 1, [&](Extent i) {
    Pointer block = (from + i * shape.stepElements).rebase(b);
    Pointer floats = (to + i * shape.depth * width).rebase(b);
    BlockEmitter emitter(b, shape, block);
    Scalars scales = emitter.loadScales();
    emitter.forEachDepth({}, [&](Extent k, const Values &weights, Values &) {
      for (auto [j, vector] : llvm::enumerate(weights))
        (floats + (k * width + j * shape.lanes))
            .store(b, b.scalar(vector) * scales[j], shape.lanes);
    });
  });
}

} // namespace mlir::nn::kernel
