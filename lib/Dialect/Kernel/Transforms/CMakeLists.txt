nn_tablegen(NNKernelPassesGen nn/Dialect/Kernel/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name KernelTransform")

nn_add_library(NNKernelTransforms
  FormKernels.cpp
  Fuse.cpp
  Hyperbolics.cpp
  Normalize.cpp
  Panels.cpp
  SetTarget.cpp
  TileAndFuse.cpp
  LINK NNKernelDialect
  DEPENDS NNKernelPassesGen)
