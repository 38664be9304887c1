# One precompiled header of upstream headers, shared by every library. Sources
# may rely on it; public headers must not.

# These settings let ccache work with a precompiled header.
find_program(NN_CCACHE ccache)
if(NN_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_PCH_EXTSUM=1 CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${NN_CCACHE})
  # CMake's own flags hide the header's path behind -Xclang, where ccache cannot
  # make it relative, and so cannot serve another checkout.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -include <PCH_HEADER>)
endif()

set(headers
  llvm/ADT/MapVector.h llvm/ADT/SetVector.h llvm/ADT/StringExtras.h
  llvm/ADT/TypeSwitch.h llvm/Support/FormatVariadic.h
  mlir/Dialect/Affine/IR/AffineOps.h mlir/Dialect/Arith/IR/Arith.h
  mlir/Dialect/Arith/Utils/Utils.h mlir/Dialect/ControlFlow/IR/ControlFlowOps.h
  mlir/Dialect/Func/IR/FuncOps.h mlir/Dialect/LLVMIR/LLVMDialect.h
  mlir/Dialect/Linalg/IR/Linalg.h mlir/Dialect/Math/IR/Math.h
  mlir/Dialect/MemRef/IR/MemRef.h mlir/Dialect/SCF/IR/SCF.h
  mlir/Dialect/Tensor/IR/Tensor.h mlir/Dialect/Utils/IndexingUtils.h
  mlir/Dialect/Vector/IR/VectorOps.h mlir/IR/DialectImplementation.h
  mlir/IR/DialectResourceBlobManager.h mlir/IR/Matchers.h
  mlir/Pass/Pass.h mlir/Pass/PassManager.h mlir/Transforms/DialectConversion.h
  mlir/Transforms/GreedyPatternRewriteDriver.h)
list(TRANSFORM headers REPLACE ".+" "<\\0>")

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(NNPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(NNPrecompiled PRIVATE NNHeaders)
target_precompile_headers(NNPrecompiled PRIVATE ${headers})

# ccache hashes this small file in place of the header, whose bytes depend on
# the checkout's path.
file(CONFIGURE
  OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/NNPrecompiled.dir/cmake_pch.hxx.pch.sum
  CONTENT "${LLVM_PACKAGE_VERSION} ${headers}\n")

# Other compilers read the same headers as text.
list(TRANSFORM headers PREPEND "#include " OUTPUT_VARIABLE includes)
list(JOIN includes "\n" includes)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Upstream.h CONTENT "${includes}\n")

function(nn_use_precompiled_header target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    target_precompile_headers(${target} REUSE_FROM NNPrecompiled)
  else()
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include \"${PROJECT_BINARY_DIR}/Upstream.h\">")
  endif()
endfunction()
