nn_add_library(NNTarget Target.cpp)
