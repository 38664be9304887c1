nn_tablegen(NNConversionIncGen nn/Conversion/Passes.td
  Passes.h.inc "-gen-pass-decls -name=NNConversion")

nn_add_library(NNConversion
  Contraction.cpp
  Elementwise.cpp
  Indexing.cpp
  Lowering.cpp
  Movement.cpp
  NNToLinalg.cpp
  Recurrent.cpp
  Reduction.cpp
  Scalar.cpp
  Window.cpp
  LINK NNDialect NNTransforms
  DEPENDS NNConversionIncGen)
