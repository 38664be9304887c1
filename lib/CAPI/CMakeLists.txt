nn_add_library(NNCAPIBuilder Builder.cpp LINK NNDialect)
nn_add_library(NNCAPICompiler Compiler.cpp LINK NNCompiler)

nn_add_runtime_library(NNCAPILoader Loader.cpp)
target_link_libraries(NNCAPILoader PRIVATE NNRuntime)
