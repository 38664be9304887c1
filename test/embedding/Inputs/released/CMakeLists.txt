cmake_minimum_required(VERSION 3.25)
project(Released LANGUAGES C CXX)

find_package(NN REQUIRED COMPONENTS Compiler)
add_executable(released released.cpp)
target_link_libraries(released PRIVATE NN::CodegenCPU NN::CodegenCommon NN::CodegenGPU
  NN::Conversion NN::Dialect NN::Pipelines NN::Target NN::Transforms)
