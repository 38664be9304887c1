find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
# Debian's CMake package for libzip names tools that are packaged apart.
find_library(NN_LIBZIP zip REQUIRED)

nn_add_library(NNCompiler
  Bindings.cpp
  Calibration.cpp
  Compiler.cpp
  CpuFeatures.cpp
  DispatchPlan.cpp
  Emit.cpp
  ForeignFiles.cpp
  LLVMHelpers.cpp
  Link.cpp
  Load.cpp
  Options.cpp
  OutputFiles.cpp
  PinInputs.cpp
  Program.cpp
  Report.cpp
  ScheduleFile.cpp
  Translate.cpp
  Tune.cpp
  Variants.cpp
  WasmWorkarounds.cpp
  WebPackage.cpp
  LINK NNImportONNX NNPipelines NNRuntime NNRuntimeFiles)
if(NOT NN_SELF_CONTAINED)
  target_link_libraries(NNCompiler PUBLIC lldELF lldWasm)
endif()
target_link_libraries(NNCompiler PRIVATE ${NN_LIBZIP})
