set(LLVM_TARGET_DEFINITIONS NNAttrs.td)
mlir_tablegen(NNDialect.h.inc -gen-dialect-decls -dialect=nn)
mlir_tablegen(NNDialect.cpp.inc -gen-dialect-defs -dialect=nn)
mlir_tablegen(NNEnums.h.inc -gen-enum-decls)
mlir_tablegen(NNEnums.cpp.inc -gen-enum-defs)
mlir_tablegen(NNAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=nn)
mlir_tablegen(NNAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=nn)

set(LLVM_TARGET_DEFINITIONS NNInterfaces.td)
mlir_tablegen(NNInterfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(NNInterfaces.cpp.inc -gen-op-interface-defs)

# Each family is generated and compiled on its own, which keeps rebuilds short.
foreach(family Activation Binary Contraction Indexing Movement Recurrent
               Reduction Unary Window)
  set(LLVM_TARGET_DEFINITIONS ${family}Ops.td)
  mlir_tablegen(${family}Ops.h.inc -gen-op-decls)
  mlir_tablegen(${family}Ops.cpp.inc -gen-op-defs)
endforeach()

add_public_tablegen_target(NNDialectIncGen)
