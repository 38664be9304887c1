nn_add_library(NNInterchange Interchange.cpp
  LINK NNConversion NNLinalgToNN NNToTosa NNTosaToNN)
