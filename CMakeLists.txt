cmake_minimum_required(VERSION 3.25)

# Prefer the clang that comes with LLVM 22: its precompiled header makes the
# build ten times faster.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR
   AND NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_C_COMPILER NAMES clang-22 cc)
  find_program(CMAKE_CXX_COMPILER NAMES clang++-22 c++)
endif()

# MLIR's package needs C as well.
project(NN VERSION 0.1.0 LANGUAGES C CXX)

option(NN_BUILD_COMPILER "Build the importer, code generators and tools, not only the dialect"
  ${PROJECT_IS_TOP_LEVEL})
option(NN_BUILD_TESTS "Build the unit tests and configure lit" ${PROJECT_IS_TOP_LEVEL})
option(NN_BUILD_PYTHON "Build the nn_mlir package (needs nanobind)" OFF)
option(NN_SELF_CONTAINED "Link LLVM, MLIR and lld into that package, for a wheel" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "nn-mlir needs LLVM and MLIR 22, found ${LLVM_PACKAGE_VERSION}")
endif()

include(tools/cmake/AddNN.cmake)
include(tools/cmake/EmbedFiles.cmake)

add_subdirectory(lib)
include(tools/cmake/Forwarders.cmake)
add_subdirectory(tools)
if(NN_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(NN_BUILD_TESTS AND NN_BUILD_COMPILER)
  add_subdirectory(test)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(tools/cmake/Install.cmake)
endif()
