nn_add_tool(nn-compile nn-compile.cpp LINK NNCompiler)
target_compile_definitions(nn-compile PRIVATE NN_VERSION="${PROJECT_VERSION}")
