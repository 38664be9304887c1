# The paths and targets of release 0.1, which lead to today's.

# nn_forward(<old path> <new paths>...), all under include/nn/
function(nn_forward old)
  if(old MATCHES "[.]td$")
    list(TRANSFORM ARGN REPLACE ".+" "include \"nn/\\0\"")
  else()
    list(TRANSFORM ARGN REPLACE ".+" "#include \"nn/\\0\"")
  endif()
  list(JOIN ARGN "\n" lines)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/nn/${old} CONTENT "${lines}\n")
endfunction()

foreach(family Activation Binary Contraction Indexing Movement NN Recurrent
               Reduction Unary Window)
  nn_forward(Dialect/${family}Ops.h Dialect/NN/IR/${family}Ops.h)
  nn_forward(Dialect/${family}Ops.td Dialect/NN/IR/${family}Ops.td)
endforeach()
foreach(file Evaluator.h ExtentResolver.h NNAttrs.td NNBase.td NNDialect.h
             NNDialect.td NNInterfaces.td OpSupport.h Rewriting.h WindowBase.td)
  nn_forward(Dialect/${file} Dialect/NN/IR/${file})
endforeach()
nn_forward(Dialect/Constants.h Support/Constants.h)
nn_forward(Dialect/Shapes.h Support/Shapes.h)
foreach(file Passes.h Passes.td Pipelines.h)
  nn_forward(Transforms/${file} Dialect/NN/Transforms/${file})
endforeach()
nn_forward(Conversion/NNToLinalg.h Conversion/NNToLinalg/NNToLinalg.h)
nn_forward(Conversion/Passes.td Conversion/NNToLinalg/Passes.td)

if(NOT NN_BUILD_COMPILER)
  return()
endif()

# What these declare belongs to the internal dialect, and has changed with it.
nn_forward(Codegen/Common/Access.h Dialect/Kernel/IR/Access.h)
nn_forward(Codegen/Common/Generics.h Support/Kit.h Dialect/Kernel/IR/Rows.h)
nn_forward(Codegen/Common/Halves.h Support/Halves.h)
nn_forward(Codegen/Common/Index.h Support/Kit.h)
nn_forward(Codegen/Common/KernelOps.h Dialect/Kernel/IR/KernelOps.h)
nn_forward(Codegen/Common/KernelOps.td Dialect/Kernel/IR/KernelOps.td)
nn_forward(Codegen/Common/Panels.h Dialect/Kernel/Transforms/Panels.h)
nn_forward(Codegen/Common/Passes.td Dialect/Kernel/Transforms/Passes.td)
nn_forward(Codegen/Common/TargetOptions.td Dialect/Kernel/Transforms/Passes.td)

# Codegen/Common/Passes.h, which is written by hand, needs both.
add_library(NNCodegenCommon INTERFACE)
add_library(NN::CodegenCommon ALIAS NNCodegenCommon)
set_target_properties(NNCodegenCommon PROPERTIES EXPORT_NAME CodegenCommon)
target_link_libraries(NNCodegenCommon INTERFACE NNCodegenHost NNToKernel)
target_link_libraries(NNCodegenCPU INTERFACE NNCodegenCommon)
target_link_libraries(NNCodegenGPU INTERFACE NNCodegenCommon)
set_property(GLOBAL APPEND PROPERTY NN_LIBRARIES NNCodegenCommon)
