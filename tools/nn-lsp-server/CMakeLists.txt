nn_add_tool(nn-lsp-server nn-lsp-server.cpp LINK NNPipelines)
