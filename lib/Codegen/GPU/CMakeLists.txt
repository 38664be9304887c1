nn_tablegen(NNGPUPassesGen nn/Codegen/GPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name GPU")

nn_add_library(NNCodegenGPU
  AttentionShader.cpp
  ContractShader.cpp
  Distribute.cpp
  ExactMath.cpp
  Forms/AddForms.cpp
  Forms/NarrowTypes.cpp
  Forms/PoolBindings.cpp
  Forms/WideIntegers.cpp
  JoinSteps.cpp
  LegalizeMath.cpp
  LowerDeviceReads.cpp
  MatrixProduct.cpp
  OutlineShaders.cpp
  RowShader.cpp
  SPIRV/ConvertToSPIRV.cpp
  Schedule.cpp
  ShaderBuilder.cpp
  SoftDoubles.cpp
  TileShader.cpp
  WGSL/EmitWGSL.cpp
  WGSL/Expressions.cpp
  WidenBooleans.cpp
  LINK NNCodegenHost
  DEPENDS NNGPUPassesGen)
