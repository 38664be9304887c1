add_subdirectory(nn-opt)
