nn_tablegen(NNKernelOpsGen nn/Codegen/Common/KernelOps.td
  KernelDialect.h.inc "-gen-dialect-decls -dialect=nnk"
  KernelDialect.cpp.inc "-gen-dialect-defs -dialect=nnk"
  KernelEnums.h.inc -gen-enum-decls
  KernelEnums.cpp.inc -gen-enum-defs
  KernelInterfaces.h.inc -gen-op-interface-decls
  KernelInterfaces.cpp.inc -gen-op-interface-defs
  KernelTypes.h.inc "-gen-typedef-decls -typedefs-dialect=nnk"
  KernelTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=nnk"
  KernelOps.h.inc -gen-op-decls
  KernelOps.cpp.inc -gen-op-defs)
nn_tablegen(NNKernelPassesGen nn/Codegen/Common/Passes.td
  Passes.h.inc "-gen-pass-decls -name Kernel")

nn_add_library(NNCodegenCommon
  Access.cpp
  Bufferize.cpp
  BufferizeControlFlow.cpp
  Bufferizer.cpp
  Fuse.cpp
  Generics.cpp
  Halves.cpp
  Index.cpp
  KernelOps.cpp
  Liveness.cpp
  Normalize.cpp
  Outline.cpp
  Panels.cpp
  PlanMemory.cpp
  SplitShapes.cpp
  Sums.cpp
  Products/Contraction.cpp
  Products/Conv.cpp
  Products/ConvAlongPixels.cpp
  Products/ConvOperands.cpp
  Products/GateProduct.cpp
  Products/LowerProducts.cpp
  Products/Matmul.cpp
  Products/Recurrent.cpp
  Products/Weights.cpp
  Products/Winograd.cpp
  LINK NNConversion NNDialect NNTarget
  DEPENDS NNKernelOpsGen NNKernelPassesGen)
