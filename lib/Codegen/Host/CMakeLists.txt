nn_tablegen(NNHostPassesGen nn/Codegen/Host/Passes.td
  Passes.h.inc "-gen-pass-decls -name Host")

nn_add_library(NNCodegenHost
  Bufferize.cpp
  BufferizeCompute.cpp
  BufferizeControlFlow.cpp
  BufferizeKernels.cpp
  BufferizeMemory.cpp
  Bufferizer.cpp
  ExtentBounds.cpp
  Liveness.cpp
  LowerHost.cpp
  Outline.cpp
  PlanMemory.cpp
  SplitHost.cpp
  SplitShapes.cpp
  WeightsLayout.cpp
  LINK NNKernelTransforms
  DEPENDS NNHostPassesGen)
