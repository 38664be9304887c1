#ifndef NN_CODEGEN_COMMON_TARGETOPTIONS_TD
#define NN_CODEGEN_COMMON_TARGETOPTIONS_TD

include "mlir/Pass/PassBase.td"

// The options of a pass that reads the target description.
defvar targetOptions = [
  Option<"targetName", "target", "std::string", "\"native\"",
         "The target, as for nn-compile">,
  Option<"cpu", "cpu", "std::string", "", "An LLVM processor name">];

#endif // NN_CODEGEN_COMMON_TARGETOPTIONS_TD
