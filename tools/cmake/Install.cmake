# The package that find_package(NN) reads.

include(CMakePackageConfigHelpers)

# The layers that need nothing but MLIR are exported apart from the compiler, so
# that their users need not find ONNX and LLD.
set(core NNHeaders NNSupport NNDialect NNTransforms NNConversion NNToTosa NNLinalgToNN
  NNTosaToNN NNInterchange NNCAPIBuilder NNCAPIDialect)
get_property(libraries GLOBAL PROPERTY NN_LIBRARIES)
list(REMOVE_ITEM libraries ${core})
set_target_properties(NNHeaders PROPERTIES EXPORT_NAME Headers)

set(package lib/cmake/nn)
install(TARGETS ${core} EXPORT NNTargets ARCHIVE DESTINATION lib)
install(EXPORT NNTargets NAMESPACE NN:: DESTINATION ${package})
install(TARGETS NNPlugin LIBRARY DESTINATION lib)
if(NN_BUILD_COMPILER)
  install(TARGETS ${libraries} EXPORT NNCompilerTargets ARCHIVE DESTINATION lib)
  install(EXPORT NNCompilerTargets NAMESPACE NN:: DESTINATION ${package})
  install(TARGETS nn-compile nn-lsp-server nn-opt nn-run nn-translate RUNTIME DESTINATION bin)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/NNModelConfig.cmake DESTINATION lib/cmake/NNModel)
endif()
install(DIRECTORY include ${PROJECT_BINARY_DIR}/include DESTINATION .
  FILES_MATCHING PATTERN "*.h" PATTERN "*.td" PATTERN "*.h.inc")

configure_file(${CMAKE_CURRENT_LIST_DIR}/NNConfig.cmake.in NNConfig.cmake @ONLY)
write_basic_package_version_file(NNConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/NNConfig.cmake ${PROJECT_BINARY_DIR}/NNConfigVersion.cmake
  DESTINATION ${package})
