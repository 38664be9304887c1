nn_tablegen(NNCPUPassesGen nn/Codegen/CPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name CPU")

nn_add_library(NNCodegenCPU
  ApproximateMath.cpp
  AttentionInParts.cpp
  AttentionKernel.cpp
  BlockTile.cpp
  BodyVectorizer.cpp
  ChooseTiling.cpp
  ContractKernel.cpp
  ConvertToLLVM.cpp
  DepthwiseKernel.cpp
  DotProducts.cpp
  GenericKernel.cpp
  MatrixKernel.cpp
  Memory.cpp
  RegisterTile.cpp
  Schedule.cpp
  SplitTasks.cpp
  Transpose.cpp
  Trials.cpp
  Vectorize.cpp
  WinogradKernel.cpp
  LINK NNCodegenHost
  DEPENDS NNCPUPassesGen)
