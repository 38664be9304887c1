// The internal `nnk` dialect.

#ifndef NN_CODEGEN_COMMON_KERNELOPS_H
#define NN_CODEGEN_COMMON_KERNELOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::nn::kernel {

/// The two functions of a host program.
constexpr StringLiteral runFunctionName = "nn_model_run";
constexpr StringLiteral shapesFunctionName = "nn_model_shapes";

/// Marks an outlined kernel.
constexpr StringLiteral kernelAttrName = "nnk.kernel";
/// Marks an argument of a kernel that it writes.
constexpr StringLiteral writtenAttrName = "nnk.written";
/// On a kernel of several `linalg.generic` ops: how many leading loops they
/// share. Each row, one iteration of those loops, depends on no other row.
constexpr StringLiteral rowRankAttrName = "nnk.row_rank";
/// On a module: all constants, as one tensor of bytes.
constexpr StringLiteral weightsAttrName = "nnk.weights";

/// Every buffer in the arena and in the weights starts at a multiple of this.
constexpr int64_t bufferAlignment = 64;

LogicalResult verifyTail(Operation *op);

/// The bytes that one element occupies in a buffer.
int64_t getStorageBytes(Type elementType);

} // namespace mlir::nn::kernel

#include "nn/Codegen/Common/KernelDialect.h.inc"
#include "nn/Codegen/Common/KernelEnums.h.inc"
#include "nn/Codegen/Common/KernelInterfaces.h.inc"
#define GET_TYPEDEF_CLASSES
#include "nn/Codegen/Common/KernelTypes.h.inc"
#define GET_OP_CLASSES
#include "nn/Codegen/Common/KernelOps.h.inc"

#endif // NN_CODEGEN_COMMON_KERNELOPS_H
