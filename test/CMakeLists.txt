add_subdirectory(unit)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

get_property(tools GLOBAL PROPERTY NN_TOOLS)
add_custom_target(check-nn
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ${tools} NNPlugin
  USES_TERMINAL)

add_subdirectory(fuzz)
