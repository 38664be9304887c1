nn_add_tool(nn-run nn-run.cpp Compare.cpp Measure.cpp LINK NNRuntime)
set_source_files_properties(Measure.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
