//===- RecurrentLayer.h - Reads a recurrent op, or its adaptor ------------===//

#ifndef NN_LIB_DIALECT_NN_IR_RECURRENTLAYER_H
#define NN_LIB_DIALECT_NN_IR_RECURRENTLAYER_H

#include "nn/Dialect/NN/IR/RecurrentOps.h"

namespace mlir::nn {

RecurrentLayer readLayer(RnnOp::Adaptor op);
RecurrentLayer readLayer(GruOp::Adaptor op);
RecurrentLayer readLayer(LstmOp::Adaptor op);
RecurrentLayer readLayer(QuantizedLstmOp::Adaptor op);

/// The default activations of one direction of a cell with `numGates` gates.
ArrayRef<ActivationKind> getDefaultActivations(unsigned numGates);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_IR_RECURRENTLAYER_H
