nn_tablegen(NNTransformsIncGen nn/Dialect/NN/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name=NNTransform")

nn_add_library(NNTransforms
  Decoder.cpp
  Decompose.cpp
  ExposeCaches.cpp
  ExposeStates.cpp
  ExtentProver.cpp
  FoldAffine.cpp
  FoldConstants.cpp
  FoldPadding.cpp
  FuseQuantized.cpp
  InsertChecks.cpp
  IntegerProducts.cpp
  KeepFloat.cpp
  KeepLastToken.cpp
  Layout.cpp
  Masks.cpp
  NarrowWeights.cpp
  Pipelines.cpp
  Quantization.cpp
  Quantize.cpp
  QuantizeStatic.cpp
  RaiseAttention.cpp
  RaiseIdioms.cpp
  RefineShapes.cpp
  RemoveLastSoftmax.cpp
  SelectEntry.cpp
  States.cpp
  StreamWindows.cpp
  TilingInterfaceImpl.cpp
  ValueBoundsOpInterfaceImpl.cpp
  LINK NNDialect
  DEPENDS NNTransformsIncGen)
