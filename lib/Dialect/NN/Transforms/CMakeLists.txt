nn_tablegen(NNTransformsIncGen nn/Dialect/NN/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name=NNTransform")

nn_add_library(NNTransforms
  Decompose.cpp
  ExposeStates.cpp
  FoldAffine.cpp
  FoldConstants.cpp
  FoldPadding.cpp
  InsertChecks.cpp
  Layout.cpp
  Pipelines.cpp
  Quantize.cpp
  RaiseIdioms.cpp
  RefineShapes.cpp
  RemoveLastSoftmax.cpp
  SelectEntry.cpp
  TilingInterfaceImpl.cpp
  ValueBoundsOpInterfaceImpl.cpp
  LINK NNDialect
  DEPENDS NNTransformsIncGen)
