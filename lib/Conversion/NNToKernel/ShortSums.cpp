// Without VNNI, x86's fastest product of bytes adds pairs in 16 bits, and
// saturates. Whatever the data, a sum fits if its positive weights add up to
// 128 at most, and its negative ones too. Trained weights are mostly far below
// their limit, so that holds over several steps for nearly all of them. The few
// that break it are set to zero, and multiplied in steps of their own.

#include "ShortSums.h"

namespace mlir::nn::kernel {

constexpr int64_t kQuad = 4;

namespace {
class Splitter {
public:
  /// `packed` is in groups of 4. `panels` counts those of all batches.
  Splitter(const ConstantData &packed, int64_t panels, int64_t run)
      : kept(packed.getValues<int8_t>()), excess(panels + 1) {
    ArrayRef<int64_t> shape = packed.getType().getShape().take_back(4);
    int64_t depth = shape[0];
    stepBytes = computeProduct(shape.drop_front());
    int64_t steps = packed.getNumElements() / stepBytes / panels;
    for (int64_t panel = 0; panel < panels; ++panel) {
      excess[panel] = static_cast<int32_t>(excess.size());
      for (int64_t tap = 0; tap < steps; tap += depth)
        for (int64_t k = 0; k < depth; k += run)
          split(&kept[(panel * steps + tap + k) * stepBytes], tap + k,
                std::min(run, depth - k));
    }
    excess[panels] = static_cast<int32_t>(excess.size());
  }

  /// The steps that were added, as a share of all.
  double getExcessShare() const {
    return double(entries) * stepBytes / kept.size();
  }

  SmallVector<int8_t, 0> kept;
  SmallVector<int32_t, 0> excess;

private:
  /// Takes from `count` steps what each 16-bit lane cannot hold.
  void split(int8_t *weights, int64_t firstStep, int64_t count) {
    room.assign(stepBytes, 128);
    for (int64_t step = 0; step < count; ++step, weights += stepBytes) {
      // Two weights of a pair that both leave may need an entry each.
      std::array<size_t, 2> entry = {0, 0};
      for (int64_t i = 0; i < stepBytes; ++i) {
        int &left = room[(i & ~1) + (weights[i] < 0)];
        if (std::abs(weights[i]) <= left) {
          left -= std::abs(weights[i]);
          continue;
        }
        size_t &at =
            entry[i % 2 && entry[0] &&
                  std::abs(getBytes(entry[0])[i - 1] + weights[i]) > 128];
        if (!at) {
          excess.push_back(static_cast<int32_t>(firstStep + step));
          at = excess.size();
          excess.resize(at + stepBytes / kQuad);
          ++entries;
        }
        getBytes(at)[i] = std::exchange(weights[i], 0);
      }
    }
  }

  int8_t *getBytes(size_t word) {
    return reinterpret_cast<int8_t *>(&excess[word]);
  }

  int64_t stepBytes, entries = 0;
  /// For each pair of a step: what its positive and negative weights may add.
  SmallVector<int> room;
};
} // namespace

template <typename T>
static Value createFrom(Kit &b, RankedTensorType type, ArrayRef<T> elements) {
  return createConstant(b, b.getLoc(), type,
                        {reinterpret_cast<const char *>(elements.data()),
                         elements.size() * sizeof(T)});
}

std::optional<ShortSums> ShortSums::pack(Kit &b, const Weights &weights,
                                         int64_t panel) {
  if (!ConstantData::get(weights.source))
    return std::nullopt;
  ConstantData packed =
      ConstantData::get(weights.pack(b, b.getI8Type(), panel, kQuad))->expand();
  int64_t panels =
      (product(weights.leading) * ceilDiv(weights.columns, panel)).getStatic();
  // In instructions for a vector of a step. Widening to i16 is the one to beat.
  constexpr double excessCost = 5, mostExcess = 0.12;
  double best = 3.9;
  std::optional<Splitter> chosen;
  int64_t chosenRun = 0;
  for (int64_t run : {1, 2, 4}) {
    Splitter splitter(packed, panels, run);
    double share = splitter.getExcessShare();
    double cost = 2 + 1.0 / run + share * excessCost;
    if (cost >= best || share > mostExcess ||
        splitter.excess.size() > INT32_MAX)
      break;
    best = cost;
    chosen = std::move(splitter);
    chosenRun = run;
  }
  if (!chosen)
    return std::nullopt;
  ShortSums result{
      chosenRun, createFrom<int8_t>(b, packed.getType(), chosen->kept), {}};
  if (chosen->getExcessShare() > 0)
    result.excess = createFrom<int32_t>(
        b, RankedTensorType::get(chosen->excess.size(), b.getI32Type()),
        chosen->excess);
  return result;
}

} // namespace mlir::nn::kernel
