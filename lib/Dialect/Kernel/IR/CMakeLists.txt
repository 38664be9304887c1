nn_tablegen(NNKernelOpsGen nn/Dialect/Kernel/IR/KernelOps.td
  KernelDialect.h.inc "-gen-dialect-decls -dialect=nnk"
  KernelDialect.cpp.inc "-gen-dialect-defs -dialect=nnk"
  KernelEnums.h.inc -gen-enum-decls
  KernelEnums.cpp.inc -gen-enum-defs
  KernelAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=nnk"
  KernelAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=nnk"
  KernelTypes.h.inc "-gen-typedef-decls -typedefs-dialect=nnk"
  KernelTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=nnk"
  KernelOps.h.inc -gen-op-decls
  KernelOps.cpp.inc -gen-op-defs)
nn_tablegen(NNKernelInterfacesGen nn/Dialect/Kernel/IR/KernelInterfaces.td
  KernelInterfaces.h.inc -gen-op-interface-decls
  KernelInterfaces.cpp.inc -gen-op-interface-defs)

nn_add_library(NNKernelDialect
  Access.cpp
  Attention.cpp
  ComputeOps.cpp
  ContractTiling.cpp
  HostOps.cpp
  KernelAttrs.cpp
  KernelDialect.cpp
  PackedOp.cpp
  RegionOps.cpp
  Rows.cpp
  WinogradMatrices.cpp
  WinogradTiling.cpp
  LINK NNDialect NNTarget
  DEPENDS NNKernelInterfacesGen NNKernelOpsGen)
