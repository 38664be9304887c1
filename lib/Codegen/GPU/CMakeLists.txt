nn_tablegen(NNGPUPassesGen nn/Codegen/GPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name GPU")

nn_add_library(NNCodegenGPU
  ContractShader.cpp
  ConvertToSPIRV.cpp
  Distribute.cpp
  LegalizeMath.cpp
  LowerDeviceReads.cpp
  OutlineShaders.cpp
  ShaderBuilder.cpp
  LINK NNCodegenCommon
  DEPENDS NNGPUPassesGen)
