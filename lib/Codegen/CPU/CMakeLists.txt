nn_tablegen(NNCPUPassesGen nn/Codegen/CPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name CPU")

nn_add_library(NNCodegenCPU
  ApproximateMath.cpp
  BodyVectorizer.cpp
  ContractKernel.cpp
  ConvertToLLVM.cpp
  DepthwiseKernel.cpp
  GenericKernel.cpp
  Memory.cpp
  RegisterTile.cpp
  Schedule.cpp
  SplitTasks.cpp
  Transpose.cpp
  Vectorize.cpp
  WinogradKernel.cpp
  LINK NNCodegenHost
  DEPENDS NNCPUPassesGen)
