nn_tablegen(NNTosaToNNIncGen nn/Conversion/TosaToNN/Passes.td
  Passes.h.inc "-gen-pass-decls -name=TosaToNN")

nn_add_library(NNTosaToNN
  Elementwise.cpp
  Structured.cpp
  TosaToNN.cpp
  Types.cpp
  LINK NNTransforms
  DEPENDS NNTosaToNNIncGen)
