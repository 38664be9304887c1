nn_add_library(NNPipelines
  Pipelines.cpp
  Registration.cpp
  LINK NNCodegenCPU NNCodegenGPU NNInterchange NNToKernel)
