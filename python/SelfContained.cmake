# Makes _compiler the one library of a wheel: it holds LLVM, MLIR, lld and the
# `main` of each tool, which a script of the tool's name calls.

# Debian's CMake targets tie these archives to the shared LLVM, so they are
# named as files. lld searches them in any order.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER archives EXCLUDE REGEX "Test[^/]*$")
list(APPEND archives ${LLVM_LIBRARY_DIR}/liblldCommon.a ${LLVM_LIBRARY_DIR}/liblldELF.a
  ${LLVM_LIBRARY_DIR}/liblldWasm.a)

# Upstream starts every back end that it was built with. These definitions keep
# the others, and Polly, from being linked.
set(stubs "")
foreach(back_end IN LISTS LLVM_TARGETS_TO_BUILD)
  if(NOT back_end MATCHES "^(X86|AArch64|WebAssembly)$")
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser Disassembler)
      string(APPEND stubs "extern \"C\" void LLVMInitialize${back_end}${part}() {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT OtherBackEnds.cpp CONTENT [[
#include "llvm/Plugins/PassPlugin.h"
@stubs@
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
// The one function that would need glibc 2.36.
#include <sys/random.h>
extern "C" uint32_t __wrap_arc4random() {
  uint32_t value = 0;
  getentropy(&value, sizeof value);
  return value;
}
]] @ONLY)
target_sources(_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/OtherBackEnds.cpp)
target_link_libraries(_compiler PRIVATE ${archives} z zstd)
target_link_options(_compiler PRIVATE
  LINKER:--exclude-libs=ALL,--gc-sections,--icf=safe,--as-needed,--wrap=arc4random,-z,now -s)

foreach(tool nn-compile nn-opt nn-translate)
  string(MAKE_C_IDENTIFIER ${tool}_main symbol)
  file(CONFIGURE OUTPUT ${symbol}.cpp CONTENT [[
extern "C" __attribute__((visibility("default"))) int @symbol@(int, char **);
#define NN_VERSION "@PROJECT_VERSION@"
#define main @symbol@
#include "@PROJECT_SOURCE_DIR@/tools/@tool@/@tool@.cpp"
]] @ONLY)
  target_sources(_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  configure_file(tool.py.in scripts/${tool} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/scripts/${tool}
    DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT Python)
endforeach()
