nn_tablegen(NNToKernelPassesGen nn/Conversion/NNToKernel/Passes.td
  Passes.h.inc "-gen-pass-decls -name NNToKernel")

nn_add_library(NNToKernel
  Attention.cpp
  Blocks.cpp
  ConstantPacker.cpp
  Contraction.cpp
  Conv.cpp
  ConvAlongPixels.cpp
  ConvOperands.cpp
  GateProduct.cpp
  LowerProducts.cpp
  Matmul.cpp
  PackedWeights.cpp
  ParallelSteps.cpp
  Recurrent.cpp
  ShortSums.cpp
  Tables.cpp
  Weights.cpp
  Winograd.cpp
  WinogradPlan.cpp
  LINK NNConversion NNKernelTransforms
  DEPENDS NNToKernelPassesGen)
