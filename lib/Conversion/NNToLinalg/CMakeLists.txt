nn_tablegen(NNConversionIncGen nn/Conversion/NNToLinalg/Passes.td
  Passes.h.inc "-gen-pass-decls -name=NNConversion")

nn_add_library(NNConversion
  Activation.cpp
  Attention.cpp
  Contraction.cpp
  Elementwise.cpp
  Indexing.cpp
  Lowering.cpp
  Movement.cpp
  NamedWindow.cpp
  NNToLinalg.cpp
  Quantization.cpp
  Recurrent.cpp
  RecurrentCell.cpp
  Reduction.cpp
  RoiAlign.cpp
  Selection.cpp
  Window.cpp
  LINK NNDialect NNTransforms
  DEPENDS NNConversionIncGen)
