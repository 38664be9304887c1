add_library(NNPlugin MODULE Plugin.cpp)
set_target_properties(NNPlugin PROPERTIES PREFIX "")
target_link_libraries(NNPlugin PRIVATE NNInterchange)
target_compile_definitions(NNPlugin PRIVATE NN_VERSION="${PROJECT_VERSION}")
