nn_add_tool(nn-opt nn-opt.cpp LINK NNPipelines)
