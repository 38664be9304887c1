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

  using Body = function_ref<void(Extent group, Extent thread)>;

  /// Runs `body` in `groups` workgroups of `threads` invocations each.
  /// `variant` names the launch.
  void launch(const Twine &variant, Extent groups, int64_t threads, Body body,
              MatrixAttr matrix = {});
  /// The same, and if `shuffles`, a variant in which `foldSubgroup` works.
  void launchWithSubgroups(const Twine &variant, bool shuffles, Extent groups,
                           int64_t threads, Body body);
  /// Whether the device can run the launch of that name.
  Value fits(const Twine &variant);

  /// Combines the `values` of those invocations of a subgroup whose numbers
  /// agree modulo `stride`. Returns how many consecutive invocations the first
  /// `stride` of them then speak for, which without subgroups is `stride`.
  Extent foldSubgroup(Values &values, int64_t stride,
                      function_ref<Value(Value, Value)> combine);
  static bool canShuffle(Type type) {
    return type.isF32() || type.isInteger(32);
  }

  /// How many workgroups share each sum of `terms`, so that `groups` of them
  /// become up to `fill`.
  Extent countParts(Extent groups, int64_t fill, Extent terms);
  /// A buffer of `bytes` for those parts, which never exceed `most`.
  Value getParts(Extent bytes, int64_t most);

  /// Accesses a buffer as an array of `type`, which may be a vector of four.
  Value load(Value buffer, Type type, Extent index);
  void store(Value value, Value buffer, Extent index);
  Value load(const Access &access, ArrayRef<Extent> position);
  void store(Value value, const Access &access, ArrayRef<Extent> position);

  Value allocateShared(Type type, int64_t count);
  Value loadShared(Value memory, Type type, Extent index);
  void storeShared(Value value, Value memory, Extent index);

  /// A select, also of vectors.
  Value choose(Value condition, Value x, Value y);

  /// Copies the scalar code of `block`, and returns what it yields. `position`
  /// gives the values of `linalg.index`.
  Values inlineBlock(Block &block, ValueRange arguments,
                     ArrayRef<Extent> position);

  Kit b;

private:
  Value getFlatView(Value buffer, Type stored, int64_t piece);
  /// Calls `access` on the binding that holds an element. It may give a value.
  Value withBinding(Value buffer, Type stored, Extent index, bool givesValue,
                    function_ref<Value(Value view, Value index)> access);
  /// Rewrites the loads and stores on a kernel's own views.
  void flattenAccesses(gpu::LaunchOp op);

  /// The launch being built. Flat views go before it.
  gpu::LaunchOp current;
  bool hasSubgroups = false;
  DenseMap<Value, Extent> bufferBytes;
  DenseMap<std::tuple<Value, Type, int64_t>, Value> flatViews;
};

void emitAttentionShader(ShaderBuilder &shader, AttendOp op);

/// Emits the launches for a contraction.
void emitContractShaders(ShaderBuilder &shader, WorkgroupTilesAttr schedule,
                         ContractOp op);

/// Emits the launches for a loop that `findSteps` accepts.
void emitStepShaders(ShaderBuilder &shader, scf::ForOp loop);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_SHADERBUILDER_H
