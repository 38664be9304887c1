nn_tablegen(NNAttrsIncGen nn/Dialect/NN/IR/NNAttrs.td
  NNDialect.h.inc "-gen-dialect-decls -dialect=nn"
  NNDialect.cpp.inc "-gen-dialect-defs -dialect=nn"
  NNEnums.h.inc -gen-enum-decls
  NNEnums.cpp.inc -gen-enum-defs
  NNAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=nn"
  NNAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=nn")
nn_tablegen(NNInterfacesIncGen nn/Dialect/NN/IR/NNInterfaces.td
  NNInterfaces.h.inc -gen-op-interface-decls
  NNInterfaces.cpp.inc -gen-op-interface-defs)
set(generators NNAttrsIncGen NNInterfacesIncGen)

# The generated code of each family is a translation unit of its own.
set(generated)
foreach(family Activation Attention Binary Contraction Indexing Movement Quantization
               Recurrent Reduction Selection Unary Window)
  nn_tablegen(NN${family}OpsIncGen nn/Dialect/NN/IR/${family}Ops.td
    ${family}Ops.h.inc -gen-op-decls
    ${family}Ops.cpp.inc -gen-op-defs)
  configure_file(OpFamily.cpp.in ${family}Ops.cpp @ONLY)
  list(APPEND generators NN${family}OpsIncGen)
  list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/${family}Ops.cpp)
endforeach()

nn_add_library(NNDialect
  Bytecode.cpp
  Canonicalize.cpp
  Evaluator/Elementwise.cpp
  Evaluator/Evaluator.cpp
  Evaluator/Movement.cpp
  Evaluator/Numbers.cpp
  Evaluator/Sums.cpp
  ExtentResolver.cpp
  Folds.cpp
  NNAttrs.cpp
  NNDialect.cpp
  OpSupport.cpp
  Products.cpp
  RecurrentLayer.cpp
  Rules/Attention.cpp
  Rules/Contraction.cpp
  Rules/Elementwise.cpp
  Rules/Indexing.cpp
  Rules/Movement.cpp
  Rules/Quantization.cpp
  Rules/Recurrent.cpp
  Rules/Reduction.cpp
  Rules/Selection.cpp
  Rules/Support.cpp
  Rules/Window.cpp
  Syntax.cpp
  ${generated}
  LINK NNSupport
  DEPENDS ${generators})
target_include_directories(NNDialect PRIVATE .)
