nn_add_library(NNPipelines
  Registration.cpp
  LINK NNConversion NNDialect NNTarget)
