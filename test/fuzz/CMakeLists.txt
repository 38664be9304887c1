# libFuzzer targets for the project's own readers. tools/sanitize builds them
# with instrumentation; an ordinary build only keeps them compiling.

function(nn_add_fuzzer name source)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

nn_add_fuzzer(nn-fuzz-artifact ArtifactFuzzer.cpp NNRuntime)
nn_add_fuzzer(nn-fuzz-text TextFuzzer.cpp NNCompiler)
nn_add_fuzzer(nn-fuzz-flags FlagsFuzzer.cpp NNHeaders)
nn_add_fuzzer(nn-fuzz-npy NpyFuzzer.cpp NNRuntime)

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)
nn_add_fuzzer(nn-fuzz-onnx ONNXFuzzer.cpp NNImportONNX onnx_proto)
target_sources(nn-fuzz-onnx PRIVATE ONNXMutator.cpp)
