# The nn_mlir package, assembled in build/python. Running a model needs only
# _runtime, which does not load LLVM.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

set(package ${PROJECT_BINARY_DIR}/python/nn_mlir)
add_custom_target(nn-python)

# nn_add_extension(<module> <sources>... LINK <libraries>...)
function(nn_add_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK")
  nanobind_add_module(${name} NB_DOMAIN nn_mlir NB_SUPPRESS_WARNINGS NOMINSIZE
    ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  add_dependencies(nn-python ${name})
  if(SKBUILD)
    install(TARGETS ${name} LIBRARY DESTINATION nn_mlir COMPONENT Python)
  endif()
endfunction()

nn_add_extension(_runtime bindings/Runtime.cpp LINK NNCAPILoader Python::NumPy)
nn_add_extension(_compiler bindings/Builder.cpp bindings/Compiler.cpp
  LINK NNCAPIBuilder NNCAPICompiler)

# Links, so that an edit to the Python source needs no rebuild.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/nn_mlir nn_mlir/*)
list(REMOVE_ITEM sources __pycache__)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/nn_mlir/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(NN_SELF_CONTAINED)
  include(SelfContained.cmake)
elseif(SKBUILD)
  install(TARGETS nn-compile nn-opt nn-translate
    RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT Python)
endif()
if(SKBUILD)
  install(TARGETS nn-run RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT Python)
  install(FILES ${PROJECT_SOURCE_DIR}/tools/cmake/NNModelConfig.cmake
    DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/NNModel COMPONENT Python)
endif()
