# One library per layer. A layer uses only those above it.
add_subdirectory(Dialect)
add_subdirectory(Import/ONNX)
add_subdirectory(Target)
add_subdirectory(Pipelines)
add_subdirectory(Runtime)
add_subdirectory(Compiler)
add_subdirectory(CAPI)
