// The internal `nnk` dialect.

#ifndef NN_DIALECT_KERNEL_IR_KERNELOPS_H
#define NN_DIALECT_KERNEL_IR_KERNELOPS_H

#include "nn/Support/Kit.h"
#include "nn/Target/Target.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/TilingInterface.h"

namespace mlir::nn::kernel {

/// Every buffer in the arena and in the weights starts at a multiple of this.
constexpr int64_t bufferAlignment = 64;
/// The same on a GPU: the most that a device may ask of a binding.
constexpr int64_t bindingAlignment = 256;
/// Every GPU can bind this much.
constexpr int64_t mostBindingBytes = 1 << 27;
/// On a module for WebGPU: where each buffer of its weights starts.
constexpr StringLiteral cutsAttrName = "nn.cuts";
/// On a module that is one variant of an artifact: the constants that the
/// artifact stores, in order. Each variant adds those that it misses.
constexpr StringLiteral sharedWeightsAttrName = "nn.shared_weights";
/// On such a module, once its memory is planned: the `Recipe` of each
/// `nnk.packed`, and the bytes that they fill.
constexpr StringLiteral recipesAttrName = "nn.recipes";
constexpr StringLiteral packedBytesAttrName = "nn.packed_bytes";

LogicalResult verifyTail(Operation *op);

/// Whether `op` is a generic, or an op of ComputeOps.td.
bool isCompute(Operation *op);

/// Fails, with an error, if kernels have been formed within `module`.
LogicalResult requireNoKernels(Operation *module);

/// Emits an `nnk.parallel` whose region is `body(begin, end)`. Within another,
/// whose thread has all these tasks, it emits only the body.
void emitParallel(Kit &b, Extent count, Extent cycles,
                  function_ref<void(Extent, Extent)> body);

/// Whether the `offset` of a tile is known to be a multiple of `factor`.
bool isMultiple(OpFoldResult offset, int64_t factor);

/// On an op that computes: how it runs.
constexpr StringLiteral scheduleAttrName = "nnk.schedule";
/// On a launch: its name among its kernel's, and the `#nnk.matrix` it uses.
constexpr StringLiteral variantAttrName = "nnk.variant";
constexpr StringLiteral matrixAttrName = "nnk.matrix";

/// Null if `op` has no schedule of that kind.
template <typename AttrT>
AttrT getSchedule(Operation *op) {
  return dyn_cast_if_present<AttrT>(op->getDiscardableAttr(scheduleAttrName));
}

} // namespace mlir::nn::kernel

#include "nn/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "nn/Dialect/Kernel/IR/KernelEnums.h.inc"
#include "nn/Dialect/Kernel/IR/KernelInterfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "nn/Dialect/Kernel/IR/KernelAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "nn/Dialect/Kernel/IR/KernelTypes.h.inc"
#define GET_OP_CLASSES
#include "nn/Dialect/Kernel/IR/KernelOps.h.inc"

namespace mlir::nn::kernel {

/// The loops of a contraction, by their role.
struct ContractLoops {
  /// `sizes` are the op's: the known ones to choose, or values to emit.
  ContractLoops(ContractOp op, ArrayRef<Extent> sizes);

  /// The products in one sum.
  Extent getTerms() const { return product(window) * depth; }
  /// The outermost summed loop that repeats, counted from the first window
  /// loop. It is the one that a schedule cuts into parts.
  size_t getSplitLoop() const {
    return llvm::find_if(window, [](Extent size) { return !size.is(1); }) -
           window.begin();
  }
  bool splitsDepth() const { return getSplitLoop() == window.size(); }
  /// Its extent; for the depth, in groups.
  Extent getSplitSize() const {
    return splitsDepth() ? depth / group : window[getSplitLoop()];
  }

  Shape batch, rowSizes, window;
  Extent rows, columns, depth;
  int64_t group;
};

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_IR_KERNELOPS_H
