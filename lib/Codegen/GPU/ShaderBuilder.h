// Builds the launches that replace a kernel's computation.

#ifndef NN_LIB_CODEGEN_GPU_SHADERBUILDER_H
#define NN_LIB_CODEGEN_GPU_SHADERBUILDER_H

#include "PassDetail.h"

#include "nn/Codegen/Common/Access.h"
#include "nn/Target/Target.h"

namespace mlir::nn::kernel {

class ShaderBuilder {
public:
  /// Emits before the terminator of `kernel`.
  explicit ShaderBuilder(func::FuncOp kernel);

  /// Runs `body` in `groups` workgroups of `threads` invocations each.
  void launch(Index groups, int64_t threads,
              function_ref<void(Index group, Index thread)> body);

  /// Accesses a buffer as an array of `type`, which may be a vector of four.
  Value load(Value buffer, Type type, Index index);
  void store(Value value, Value buffer, Index index);
  Value load(const Access &access, ArrayRef<Index> position);
  void store(Value value, const Access &access, ArrayRef<Index> position);

  Value allocateShared(Type type, int64_t count);
  Value loadShared(Value memory, Type type, Index index);
  void storeShared(Value value, Value memory, Index index);
  void barrier(bool ordersBuffers = false);

  /// Copies the scalar code of `block`, and returns what it yields. `position`
  /// gives the values of `linalg.index`.
  Values inlineBlock(Block &block, ValueRange arguments,
                     ArrayRef<Index> position);

  ImplicitLocOpBuilder b;

private:
  Value getFlatView(Value buffer, Type stored, int64_t piece);
  /// Rewrites the loads and stores on a kernel's own views.
  void flattenAccesses(gpu::LaunchOp op);

  func::FuncOp kernel;
  /// Flat views go before this op, which starts the generated code.
  Operation *anchor = nullptr;
  DenseMap<Value, Index> bufferBytes;
  DenseMap<std::tuple<Value, Type, int64_t>, Value> flatViews;
};

/// Emits the launches for a contraction.
void emitContractShaders(ShaderBuilder &shader, const Workgroup &workgroup,
                         ContractOp op);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_SHADERBUILDER_H
