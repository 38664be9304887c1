find_package(GTest REQUIRED)

nn_add_tool(nn-unit-tests
  BuiltinsTest.cpp
  CoresTest.cpp
  DescriptionTest.cpp
  NpyTest.cpp
  OptionsTest.cpp
  LINK NNCompiler GTest::gtest_main)

# The runtime's builtins, as LLVM's clang compiles them, under names that libgcc lacks
# and with the integer signatures that they have on wasm32.
set(builtins ${PROJECT_SOURCE_DIR}/lib/Runtime/Embedded/Builtins.c)
add_custom_command(OUTPUT Builtins.o
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -O2 -fPIC -D__wasm__ -ffreestanding
    -D__truncdfhf2=nnNarrowToHalf -D__truncdfbf2=nnNarrowToBFloat
    -D__extendhfsf2=nnWidenHalf -I${PROJECT_SOURCE_DIR}/include -c ${builtins} -o Builtins.o
  DEPENDS ${builtins} ${PROJECT_SOURCE_DIR}/include/nn/Runtime/Narrow.h)
target_sources(nn-unit-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/Builtins.o)
