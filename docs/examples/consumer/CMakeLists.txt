# A project of its own that embeds nn. See docs/embedding.md.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C CXX)

set(NN_SOURCE_DIR "" CACHE PATH "A checkout to build, in place of the installed package")
if(NN_SOURCE_DIR)
  add_subdirectory(${NN_SOURCE_DIR} nn EXCLUDE_FROM_ALL)
  find_package(MLIR REQUIRED CONFIG)
else()
  find_package(NN 0.1 REQUIRED COMPONENTS Compiler)
endif()

add_executable(lower-from-c lower.c)
target_link_libraries(lower-from-c PRIVATE NN::CAPIDialect)

if(TARGET NN::Compiler)
  add_executable(sensor sensor.cpp)
  target_link_libraries(sensor PRIVATE NN::Compiler)
endif()
