nn_add_tool(nn-translate nn-translate.cpp LINK NNCompiler)
