// Builds the launches that replace a kernel's computation.

#ifndef NN_LIB_CODEGEN_GPU_SHADERBUILDER_H
#define NN_LIB_CODEGEN_GPU_SHADERBUILDER_H

#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Access.h"

namespace mlir::nn::kernel {

class ShaderBuilder {
public:
  /// Emits before the terminator of `kernel`.
  explicit ShaderBuilder(FuncOp kernel);

  /// Runs `body` in `groups` workgroups of `threads` invocations each.
  void launch(Extent groups, int64_t threads,
              function_ref<void(Extent group, Extent thread)> body);

  /// Accesses a buffer as an array of `type`, which may be a vector of four.
  Value load(Value buffer, Type type, Extent index);
  void store(Value value, Value buffer, Extent index);
  Value load(const Access &access, ArrayRef<Extent> position);
  void store(Value value, const Access &access, ArrayRef<Extent> position);

  Value allocateShared(Type type, int64_t count);
  Value loadShared(Value memory, Type type, Extent index);
  void storeShared(Value value, Value memory, Extent index);

  /// Copies the scalar code of `block`, and returns what it yields. `position`
  /// gives the values of `linalg.index`.
  Values inlineBlock(Block &block, ValueRange arguments,
                     ArrayRef<Extent> position);

  Kit b;

private:
  Value getFlatView(Value buffer, Type stored, int64_t piece);
  /// Rewrites the loads and stores on a kernel's own views.
  void flattenAccesses(gpu::LaunchOp op);

  FuncOp kernel;
  /// Flat views go before this op, which starts the generated code.
  Operation *anchor = nullptr;
  DenseMap<Value, Extent> bufferBytes;
  DenseMap<std::tuple<Value, Type, int64_t>, Value> flatViews;
};

void emitAttentionShader(ShaderBuilder &shader, AttendOp op);

/// Emits the launches for a contraction.
void emitContractShaders(ShaderBuilder &shader, WorkgroupTileAttr schedule,
                         ContractOp op);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_SHADERBUILDER_H
