nn_add_library(NNPipelines
  Registration.cpp
  LINK NNDialect NNTarget)
