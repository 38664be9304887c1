// What translating to LLVM IR and generating code both do to a module.

#ifndef NN_COMPILER_LLVMHELPERS_H
#define NN_COMPILER_LLVMHELPERS_H

#include "nn/Target/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::nn::compiler {

llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(const Target &described);

/// `passes` is a pipeline as `opt` takes it, and must be valid.
void runPasses(llvm::Module &module, llvm::TargetMachine &machine,
               StringRef passes);
void runPasses(llvm::Function &function, llvm::TargetMachine &machine,
               StringRef passes);

} // namespace mlir::nn::compiler

#endif // NN_COMPILER_LLVMHELPERS_H
