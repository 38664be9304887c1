# One library per layer. A layer uses only those above it.
add_subdirectory(Target)
add_subdirectory(Pipelines)
