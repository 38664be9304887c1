// Without VNNI, x86's fastest product of bytes adds pairs in 16 bits, and
// saturates. Whatever the data, a sum fits if its positive weights add up to
// 128 at most, and its negative ones too. Trained weights are mostly far below
// their limit, so that holds over several steps for nearly all of them. The few
// that break it are set to zero, and multiplied in steps of their own.

#include "ShortSums.h"

#include "ConstantPacker.h"

namespace mlir::nn::kernel {

std::optional<ShortSums> ShortSums::pack(Kit &b, const Weights &weights,
                                         int64_t panel) {
  if (!ConstantData::get(weights.source))
    return std::nullopt;
  constexpr int64_t quad = 4;
  ConstantPacker packer(b, weights, b.getI8Type(), panel, quad);
  packer.addSource(weights.source);
  int64_t panels =
      (product(weights.leading) * ceilDiv(weights.columns, panel)).getStatic();
  int64_t stepWords = weights.sums * panel;
  int64_t steps =
      Packing(packer.op).getTypes()[0].getNumElements() / quad / stepWords;

  // In instructions for a vector of a step. Widening to i16 is the one to beat.
  constexpr double excessCost = 5, mostExcess = 0.12;
  double best = 3.9;
  int64_t chosenRun = 0, chosenWords = 0;
  for (int64_t run : {1, 2, 4}) {
    PackedOp::Properties trial = packer.op;
    trial.run = b.getI64IntegerAttr(run);
    int64_t words = Packing(trial).countExcessWords();
    int64_t addedSteps = (words - panels - 1) / (stepWords + 1);
    double share = double(addedSteps) / steps;
    double cost = 2 + 1.0 / run + share * excessCost;
    if (cost >= best || share > mostExcess || words > INT32_MAX)
      break;
    best = cost;
    chosenRun = run;
    chosenWords = addedSteps ? words : 0;
  }
  if (!chosenRun)
    return std::nullopt;
  if (chosenWords) {
    packer.op.run = b.getI64IntegerAttr(chosenRun);
    packer.op.excess_words = b.getI64IntegerAttr(chosenWords);
  }
  Values packed = packer.create();
  return ShortSums{chosenRun, packed[0], chosenWords ? packed[1] : Value()};
}

} // namespace mlir::nn::kernel
