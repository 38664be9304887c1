nn_tablegen(NNToTosaIncGen nn/Conversion/NNToTosa/Passes.td
  Passes.h.inc "-gen-pass-decls -name=NNToTosa")

nn_add_library(NNToTosa
  Elementwise.cpp
  Movement.cpp
  NNToTosa.cpp
  Reduction.cpp
  TosaKit.cpp
  Window.cpp
  LINK NNTransforms
  DEPENDS NNToTosaIncGen)
