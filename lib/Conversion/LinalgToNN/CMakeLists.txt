nn_tablegen(NNLinalgToNNIncGen nn/Conversion/LinalgToNN/Passes.td
  Passes.h.inc "-gen-pass-decls -name=LinalgToNN")

nn_add_library(NNLinalgToNN
  Checks.cpp
  LinalgToNN.cpp
  Raiser.cpp
  Scalars.cpp
  Structured.cpp
  TensorOps.cpp
  Window.cpp
  LINK NNTransforms
  DEPENDS NNLinalgToNNIncGen)
