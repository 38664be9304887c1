nn_tablegen(NNTransformsIncGen nn/Dialect/NN/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name=NNTransform")

nn_add_library(NNTransforms
  Decompose.cpp
  ExposeStates.cpp
  FoldAffine.cpp
  FoldConstants.cpp
  FoldPadding.cpp
  FuseQuantized.cpp
  InsertChecks.cpp
  IntegerProducts.cpp
  KeepFloat.cpp
  Layout.cpp
  NarrowWeights.cpp
  Pipelines.cpp
  Quantization.cpp
  Quantize.cpp
  QuantizeStatic.cpp
  RaiseIdioms.cpp
  RefineShapes.cpp
  RemoveLastSoftmax.cpp
  SelectEntry.cpp
  TilingInterfaceImpl.cpp
  ValueBoundsOpInterfaceImpl.cpp
  LINK NNDialect
  DEPENDS NNTransformsIncGen)
