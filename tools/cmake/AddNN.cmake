# How nn-mlir's libraries, tools and TableGen outputs are declared.

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  add_compile_options(-Wall -Wextra -Wno-unused-parameter
    $<$<COMPILE_LANGUAGE:CXX>:-fpch-instantiate-templates>
    "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-Xclang -fno-pch-timestamp>")
  if(EXISTS ${LLVM_TOOLS_BINARY_DIR}/ld.lld)
    add_link_options(--ld-path=${LLVM_TOOLS_BINARY_DIR}/ld.lld)
  endif()
endif()
# Compile time is spent inside libMLIR and libLLVM, so without a build type the
# project's own code is only lightly optimized, which builds much faster.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()

# Include paths and the shared MLIR and LLVM libraries, for every layer.
add_library(NNHeaders INTERFACE)
add_library(NN::Headers ALIAS NNHeaders)
target_include_directories(NNHeaders INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
target_include_directories(NNHeaders SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_compile_features(NNHeaders INTERFACE cxx_std_17)
if(NOT NN_SELF_CONTAINED)
  target_link_libraries(NNHeaders INTERFACE MLIR LLVM)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/PrecompiledHeader.cmake)

# nn_tablegen(<target> <file.td under include/> <output> <flags> [<output> <flags>...])
# Outputs land beside the .td file's place in the build's include folder.
function(nn_tablegen target source)
  cmake_path(GET source PARENT_PATH folder)
  set(folder ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  set(outputs)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    add_custom_command(OUTPUT ${folder}/${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${flags} --write-if-changed
        -I${PROJECT_SOURCE_DIR}/include ${includes}
        ${PROJECT_SOURCE_DIR}/include/${source}
        -o ${folder}/${output} -d ${folder}/${output}.d
      DEPENDS ${PROJECT_SOURCE_DIR}/include/${source}
      DEPFILE ${folder}/${output}.d
      COMMENT "Generating ${output}")
    list(APPEND outputs ${folder}/${output})
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()

# nn_add_library(NN<Layer> <sources>... [LINK <libraries>...] [DEPENDS <targets>...])
# A static library on MLIR, also known as NN::<Layer>.
function(nn_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK;DEPENDS")
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  string(REGEX REPLACE "^NN" "" layer ${name})
  add_library(NN::${layer} ALIAS ${name})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${layer})
  target_link_libraries(${name} PUBLIC NNHeaders ${ARG_LINK})
  if(ARG_DEPENDS)
    add_dependencies(${name} ${ARG_DEPENDS})
  endif()
  nn_use_precompiled_header(${name})
  set_property(GLOBAL APPEND PROPERTY NN_LIBRARIES ${name})
endfunction()

# nn_add_tool(<name> <sources>... LINK <libraries>...)
function(nn_add_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK")
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  set_property(GLOBAL APPEND PROPERTY NN_TOOLS ${name})
endfunction()

# nn_add_runtime_library(NN<Layer> <sources>...)
# Like nn_add_library, for code that runs models and uses neither LLVM nor MLIR.
function(nn_add_runtime_library name)
  add_library(${name} STATIC ${ARGN})
  string(REGEX REPLACE "^NN" "" layer ${name})
  add_library(NN::${layer} ALIAS ${name})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${layer})
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  set_property(GLOBAL APPEND PROPERTY NN_LIBRARIES ${name})
endfunction()
