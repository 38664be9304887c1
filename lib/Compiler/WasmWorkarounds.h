// Steers LLVM IR around faults of LLVM 22's back end for WebAssembly.

#ifndef NN_COMPILER_WASMWORKAROUNDS_H
#define NN_COMPILER_WASMWORKAROUNDS_H

#include "llvm/IR/Module.h"

namespace mlir::nn::compiler {

/// Keeps LLVM from narrowing arithmetic to f16, because instruction selection
/// never ends on a comparison of f16 vectors.
void fenceHalves(llvm::Module &module);

/// Instruction selection aborts where a comparison of 32 or 64 lanes is cast
/// to an integer. These find such masks, and cast them 16 lanes at a time.
bool hasWideMasks(const llvm::Function &function);
void splitWideMaskCasts(llvm::Function &function);

} // namespace mlir::nn::compiler

#endif // NN_COMPILER_WASMWORKAROUNDS_H
