nn_tablegen(NNGPUPassesGen nn/Codegen/GPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name GPU")

nn_add_library(NNCodegenGPU
  AttentionShader.cpp
  ContractShader.cpp
  Distribute.cpp
  ExactMath.cpp
  LegalizeMath.cpp
  LowerDeviceReads.cpp
  OutlineShaders.cpp
  SPIRV/ConvertToSPIRV.cpp
  Schedule.cpp
  ShaderBuilder.cpp
  LINK NNCodegenHost
  DEPENDS NNGPUPassesGen)
