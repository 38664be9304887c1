// Types and operations as WGSL spells them.

#ifndef NN_LIB_CODEGEN_GPU_WGSL_EXPRESSIONS_H
#define NN_LIB_CODEGEN_GPU_WGSL_EXPRESSIONS_H

#include "../PassDetail.h"

namespace mlir::nn::kernel::wgsl {

/// Every integer is an i32. Empty if WGSL lacks the type.
std::string spell(Type type);

/// An op without effects or regions, as a pattern in which `{0}`, `{1}` and so
/// on are its operands. Empty if WGSL lacks it.
std::string getPattern(Operation *op, unsigned result);

/// Declares the functions that `code` calls and WGSL lacks.
std::string defineHelpers(StringRef code);

} // namespace mlir::nn::kernel::wgsl

#endif // NN_LIB_CODEGEN_GPU_WGSL_EXPRESSIONS_H
