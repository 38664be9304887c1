// Translates a function on tensors into a host program on buffers.

#ifndef NN_LIB_CODEGEN_COMMON_BUFFERIZER_H
#define NN_LIB_CODEGEN_COMMON_BUFFERIZER_H

#include "Liveness.h"
#include "PassDetail.h"

#include "nn/Codegen/Common/Index.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::nn::kernel {

/// Where a tensor lives. Tensors are always dense and row-major.
struct Stored {
  /// Null while the tensor is only a shape, or a shape and a `fill`.
  Value buffer;
  Type element;
  SmallVector<Index> dims;
  /// Whether the buffer may be overwritten once the tensor is dead.
  bool owned = false;
  Value fill;
};

/// Extents and allocations go to the top level of the host program, where the
/// shape function can compute them without running a kernel.
class Bufferizer {
public:
  Bufferizer(func::FuncOp model, func::FuncOp host, bool inPlace);
  LogicalResult run();

private:
  LogicalResult convertBlock(Block &block);
  LogicalResult convert(Operation *op);
  LogicalResult convertArithmetic(Operation *op);
  LogicalResult convertReshape(Operation *op);
  LogicalResult convertCompute(DestinationStyleOpInterface op);
  LogicalResult convertInsertSlice(tensor::InsertSliceOp op);
  LogicalResult convertReturn(func::ReturnOp op);
  // BufferizeControlFlow.cpp
  LogicalResult convertFor(scf::ForOp op);
  LogicalResult convertWhile(scf::WhileOp op);
  LogicalResult convertIf(scf::IfOp op);
  /// Moves a loop's next tensors into the buffers that it carries. Where
  /// `maySwap`, two may instead trade places. Returns the next buffers.
  Values carry(ValueRange next, ArrayRef<Stored> carried, bool maySwap);
  void requireSameDims(ArrayRef<Index> actual, ArrayRef<Index> expected);
  Values mapScalars(ValueRange values);

  /// Runs `emit` with the builder at the top level, before the current op.
  void atTopLevel(function_ref<void()> emit);
  bool followsFromShapes(Value value) const;
  LogicalResult requireKnownDims(Operation *op, ArrayRef<Index> dims);
  Index mapIndex(OpFoldResult value);

  Stored allocate(Type element, ArrayRef<Index> dims);
  /// The tensor's contents in a buffer.
  Stored read(Value tensor);
  /// A buffer with the contents of `use`'s tensor, free to be overwritten.
  Stored write(OpOperand &use);
  /// A dead operand that `op` can overwrite, element by element, with `init`.
  std::optional<Stored> findDeadInput(DestinationStyleOpInterface op,
                                      OpOperand &init);
  Value view(const Stored &stored);
  void copy(const Stored &from, Value toMemRef);

  func::FuncOp model, host;
  bool inPlace;
  ImplicitLocOpBuilder b;
  TensorLiveness liveness;
  IRMapping scalars;
  DenseMap<Value, Stored> tensors;
  /// Scalars that depend on nothing but the input shapes.
  DenseSet<Value> shapeValues;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_COMMON_BUFFERIZER_H
