//===- RecurrentCell.h - One unit of a recurrent step ---------------------===//

#ifndef NN_CONVERSION_NNTOLINALG_RECURRENTCELL_H
#define NN_CONVERSION_NNTOLINALG_RECURRENTCELL_H

#include "nn/Dialect/NN/IR/OpSupport.h"
#include "nn/Support/Kit.h"

namespace mlir::nn {

/// The arithmetic of RNN, GRU and LSTM for one unit of one row. A lowering
/// derives from it to say where the unit's operands are.
class RecurrentCell {
public:
  RecurrentCell(const RecurrentLayer &layer, unsigned direction)
      : layer(layer), activations(layer.getActivations(direction)) {}
  virtual ~RecurrentCell() = default;

  /// Takes each gate's product with h to the next h and, for an LSTM, c. A GRU
  /// must be `linear_before_reset`.
  Scalars step(ArrayRef<Scalar> products);

  // Any other GRU needs all of `resetState` before its candidate's product.
  Scalar updateGate(Scalar product) { return gate(0, product, 0); }
  Scalar resetState(Scalar product);
  Scalar finishGru(Scalar update, Scalar product, Scalar reset = {});

  /// Takes the `next` states and the step's `output` to the values that a mask
  /// lets through. The last output is the state after the others.
  Scalar applyMask(Scalar isActive, MutableArrayRef<Scalar> next,
                   Scalar output);

protected:
  /// A gate's product with the input, and its bias.
  virtual Scalar readInput(unsigned gate) = 0;
  virtual Scalar readState(unsigned index) = 0;
  /// This unit's element in a block of H of a [directions, blocks * H] tensor.
  virtual Scalar readParameter(Value tensor, unsigned block) = 0;

private:
  /// Adds the input's share, clips, and applies one of the activations.
  Scalar gate(unsigned index, Scalar product, unsigned activation);
  Scalars stepLstm(ArrayRef<Scalar> products);

  const RecurrentLayer &layer;
  ArrayRef<ActivationAttr> activations;
};

/// The calibrated LSTM's Q(v) = clamp(round(v * scale + shift), 0, 255), as a
/// byte. NaN gives 0.
Scalar quantizeUnsigned(Scalar real, Scalar scale, Scalar shift);
/// The real number that such a byte stands for.
Scalar dequantizeUnsigned(Scalar byte, Scalar scale, Scalar shift);
/// The real product, from the i32 `sum` of such bytes times i8 weights.
/// `weightSum` adds up those weights, and `divisor` is their scale.
Scalar dequantizeProduct(Scalar sum, Scalar weightSum, Scalar divisor,
                         Scalar scale, Scalar shift);

} // namespace mlir::nn

#endif // NN_CONVERSION_NNTOLINALG_RECURRENTCELL_H
