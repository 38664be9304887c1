# MLIR's own C API comes as a file: its target would link a second, static MLIR.
nn_add_library(NNCAPIDialect Dialect.cpp
  LINK ${LLVM_LIBRARY_DIR}/libMLIRCAPIIR.a NNInterchange)
nn_add_library(NNCAPIBuilder Builder.cpp LINK NNDialect)

if(NOT NN_BUILD_COMPILER)
  return()
endif()

nn_add_library(NNCAPICompiler Compiler.cpp LINK NNCompiler)

nn_add_runtime_library(NNCAPILoader Loader.cpp)
target_link_libraries(NNCAPILoader PRIVATE NNRuntime)
