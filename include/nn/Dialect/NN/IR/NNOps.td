//===- NNOps.td - Every op of the nn dialect ---------------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_NNOPS_TD
#define NN_DIALECT_NN_IR_NNOPS_TD

include "nn/Dialect/NN/IR/ActivationOps.td"
include "nn/Dialect/NN/IR/AttentionOps.td"
include "nn/Dialect/NN/IR/BinaryOps.td"
include "nn/Dialect/NN/IR/ContractionOps.td"
include "nn/Dialect/NN/IR/IndexingOps.td"
include "nn/Dialect/NN/IR/MovementOps.td"
include "nn/Dialect/NN/IR/QuantizationOps.td"
include "nn/Dialect/NN/IR/RecurrentOps.td"
include "nn/Dialect/NN/IR/ReductionOps.td"
include "nn/Dialect/NN/IR/SelectionOps.td"
include "nn/Dialect/NN/IR/UnaryOps.td"
include "nn/Dialect/NN/IR/WindowOps.td"

#endif // NN_DIALECT_NN_IR_NNOPS_TD
