// The dialects that the generated pass classes depend on, and calls to the
// runtime.

#ifndef NN_LIB_CODEGEN_GPU_PASSDETAIL_H
#define NN_LIB_CODEGEN_GPU_PASSDETAIL_H

#include "nn/Codegen/GPU/Passes.h"
#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/Kernel/IR/Rows.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::nn::kernel {

/// Declares the runtime's function `name` if needed, and calls it.
inline func::CallOp callVulkanRuntime(Kit &b, SymbolTable &symbols,
                                      StringRef name, ValueRange arguments,
                                      TypeRange results = {}) {
  auto callee = symbols.lookup<func::FuncOp>(name);
  if (!callee) {
    callee =
        func::FuncOp::create(b.getUnknownLoc(), name,
                             b.getFunctionType(arguments.getTypes(), results));
    callee.setPrivate();
    symbols.insert(callee);
  }
  return func::CallOp::create(b, callee, arguments);
}

/// If a workgroup shares each row of `op`, how many parallel loops count them.
inline std::optional<unsigned> getSharedRowRank(linalg::GenericOp op) {
  if (std::optional<unsigned> rank = getRowRank(op))
    return rank;
  if (op.getNumReductionLoops() != 0 && getCombiner(op))
    return op.getNumParallelLoops();
  return std::nullopt;
}

/// The bytes of a scalar or a vector in memory.
inline int64_t getBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return getStorageBytes(getElementTypeOrSelf(type)) *
         (vector ? vector.getNumElements() : 1);
}

/// The workgroup memory of a shader.
inline int64_t countSharedBytes(Operation *shader) {
  int64_t bytes = 0;
  shader->walk([&](memref::AllocOp op) {
    MemRefType type = op.getType();
    bytes += type.getNumElements() * getBytes(type.getElementType());
  });
  return bytes;
}

/// The most workgroups that share a sum of `terms`. A shorter part would not
/// pay for the dispatch that joins the parts.
inline Extent countMostParts(Extent terms) {
  return max(min(terms / 256, 32), 1);
}

/// The weights that an invocation keeps in registers from step to step.
constexpr int64_t kMostHeldWeights = 96;

/// The contractions of `loop`, if it has the form of a kernel of steps, or
/// would without the kernels around them. Otherwise none.
SmallVector<ContractOp> findSteps(scf::ForOp loop);

/// The value of `type` that has the low bits of the integer `bits`.
inline Value fromBits(Kit &b, Value bits, Type type) {
  if (type.isIndex())
    return arith::IndexCastOp::create(b, type, bits);
  Type integer = b.getIntegerType(type.getIntOrFloatBitWidth());
  if (bits.getType() != integer)
    bits = arith::TruncIOp::create(b, integer, bits);
  return b.createOrFold<arith::BitcastOp>(type, bits);
}

/// The bits of `value`, as an `integer` that is no narrower.
inline Value toBits(Kit &b, Value value, Type integer) {
  if (value.getType().isIndex())
    return arith::IndexCastOp::create(b, integer, value);
  value = b.createOrFold<arith::BitcastOp>(
      b.getIntegerType(value.getType().getIntOrFloatBitWidth()), value);
  return value.getType() == integer ? value
                                    : arith::ExtUIOp::create(b, integer, value);
}

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_PASSDETAIL_H
