find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

nn_add_library(NNCompiler
  Bindings.cpp
  Compiler.cpp
  CpuFeatures.cpp
  DispatchPlan.cpp
  Emit.cpp
  ForeignFiles.cpp
  Link.cpp
  Load.cpp
  Options.cpp
  OutputFiles.cpp
  PinInputs.cpp
  Program.cpp
  LINK NNImportONNX NNPipelines NNRuntime NNRuntimeFiles lldELF lldWasm)
