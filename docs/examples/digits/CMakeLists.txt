cmake_minimum_required(VERSION 3.18)
project(Digits C)

find_package(NNModel REQUIRED)
nn_add_model(digits digits.onnx)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE digits)
