# find_package(NNModel) needs only nn-compile, and not MLIR. It defines
#
#   nn_add_model(<target> <model> [NAME <prefix>] [OPTIONS <flags>...] [DEPENDS <files>...])
#
# which compiles a model into a static library, with the header <prefix>.h. The
# prefix is by default the target's name. DEPENDS names what else nn-compile
# reads, such as external weights or a calibration set.

find_program(NN_COMPILE nn-compile HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" REQUIRED)

function(nn_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "NAME" "OPTIONS;DEPENDS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "nn_add_model does not take: ${ARG_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT ARG_NAME)
    string(MAKE_C_IDENTIFIER ${target} ARG_NAME)
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT ARG_OPTIONS MATCHES "--target")
    message(FATAL_ERROR "nn_add_model needs OPTIONS --target=... when cross-compiling")
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.model")
  set(outputs "${folder}/${ARG_NAME}.o" "${folder}/${ARG_NAME}.h")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT ${outputs}
    COMMAND "${NN_COMPILE}" "${model}" --emit=object --name=${ARG_NAME} ${ARG_OPTIONS}
      -o "${folder}/${ARG_NAME}.o"
    DEPENDS "${model}" "${NN_COMPILE}" ${ARG_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${target}"
    VERBATIM)
  add_library(${target} STATIC ${outputs})
  if(CMAKE_C_COMPILER_LOADED)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_include_directories(${target} INTERFACE "${folder}")
  target_link_libraries(${target} INTERFACE m)
endfunction()
