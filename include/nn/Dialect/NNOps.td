//===- NNOps.td - Every op of the nn dialect ---------------*- tablegen -*-===//

#ifndef NN_DIALECT_NNOPS_TD
#define NN_DIALECT_NNOPS_TD

include "nn/Dialect/ActivationOps.td"
include "nn/Dialect/BinaryOps.td"
include "nn/Dialect/ContractionOps.td"
include "nn/Dialect/IndexingOps.td"
include "nn/Dialect/MovementOps.td"
include "nn/Dialect/RecurrentOps.td"
include "nn/Dialect/ReductionOps.td"
include "nn/Dialect/UnaryOps.td"
include "nn/Dialect/WindowOps.td"

#endif // NN_DIALECT_NNOPS_TD
