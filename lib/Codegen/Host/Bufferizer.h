// Translates a function on tensors into a host program on buffers.
//
// One walk in program order gives each tensor a `Stored`. A tensor gets a
// buffer only when something writes or reads its elements, and takes over its
// operand's if it is the last to read that.

#ifndef NN_LIB_CODEGEN_HOST_BUFFERIZER_H
#define NN_LIB_CODEGEN_HOST_BUFFERIZER_H

#include "ExtentBounds.h"
#include "Liveness.h"
#include "PassDetail.h"

#include "mlir/IR/IRMapping.h"

#include <set>

namespace mlir::nn::kernel {

/// Where a tensor lives. It is dense and row-major, unless it is a `slice`.
struct Stored {
  /// Null while the tensor is only a shape, or a shape and a `fill`.
  Value buffer;
  Type element;
  Shape dims;
  /// Whether the buffer may be overwritten once the tensor is dead.
  bool owned = false;
  Value fill = {};
  /// Within a tile: the subview of `buffer` that the tensor is.
  Value slice = {};
  /// Within a tile, while there is no `buffer`: the elements that one needs.
  std::optional<int64_t> capacity = {};
  /// The slot of the heap that `buffer` is, if that may be resized.
  std::optional<int64_t> slot = {};
};

inline bool isTensorType(Type type) { return isa<TensorType>(type); }

/// Whether the bufferizer keeps the meaning of `op`, which is within a kernel.
bool isAllowedInKernel(Operation *op);

/// What follows from the input shapes goes to the top level of the host
/// program, where the shape function can compute it without running a kernel.
class Bufferizer {
public:
  Bufferizer(func::FuncOp model, HostOp host, bool inPlace);
  LogicalResult run();

private:
  /// If `argument` is a cache, has it live in its result's buffer.
  LogicalResult takeOverCache(BlockArgument argument);
  LogicalResult convertBlock(Block &block);
  LogicalResult convert(Operation *op);
  LogicalResult convertArithmetic(Operation *op);
  LogicalResult convertReshape(Operation *op);
  LogicalResult convertInsertSlice(tensor::InsertSliceOp op);
  /// Whether `op` only made its source longer, where that lies.
  bool appendInPlace(tensor::InsertSliceOp op);
  LogicalResult convertReturn(func::ReturnOp op);
  static LogicalResult refuse(Operation *op);
  // BufferizeCompute.cpp
  LogicalResult convertCompute(DestinationStyleOpInterface op);
  // BufferizeKernels.cpp
  LogicalResult convertKernel(KernelOp op);
  LogicalResult convertSerial(scf::ExecuteRegionOp op);
  LogicalResult convertTiles(scf::ForallOp op);
  LogicalResult convertTile(scf::ForallOp op, ArrayRef<Extent> offsets);
  LogicalResult convertExtractSlice(tensor::ExtractSliceOp op);
  /// `write`, for an op in a tile. Fails if `init` is not the op's own.
  FailureOr<Stored> writeInTile(OpOperand &init);
  /// Whether `init` is a fill that each row can do for itself.
  bool isFilledByRow(OpOperand &init) const;
  /// Runs `emit` with the builder outside the current kernel, if there is one.
  void beforeKernel(function_ref<void()> emit);
  // BufferizeControlFlow.cpp
  LogicalResult convertFor(scf::ForOp op);
  LogicalResult convertWhile(scf::WhileOp op);
  LogicalResult convertIf(scf::IfOp op);
  /// A tensor that a loop carries, and the axes whose extents may change.
  struct Carried : Stored {
    ArrayRef<int64_t> resizable = {};
  };
  /// Gives a loop a buffer of its own with the contents of `init`.
  Carried beginCarrying(OpOperand &init, ArrayRef<int64_t> resizable = {});
  /// Moves a loop's next tensors into the buffers that it carries. Where
  /// `maySwap`, two may instead trade places. Returns the next buffers.
  Values carry(ValueRange next, ArrayRef<Carried> carried, bool maySwap);
  /// If a branch leaves `result` in a cache, has the other put it there too.
  bool joinInCache(scf::IfOp branch, OpResult result, ArrayRef<Values> yields);
  /// Gives `result` one buffer, which both branches of `branch` write.
  void joinSides(scf::IfOp branch, Value result, ArrayRef<Extent> dims,
                 ArrayRef<Values> yields);
  void requireSameDims(ArrayRef<Extent> actual, ArrayRef<Extent> expected);
  // BufferizeMemory.cpp
  bool followFromShapes(ArrayRef<Extent> dims) const;
  Bounds getBounds(Extent dim);
  /// Fails the call, in the name of the current node, unless `condition` holds.
  void require(Value condition, const Twine &what);
  /// Checks extents that depend on data, before anything is sized by them.
  void checkDims(ArrayRef<Extent> dims);
  /// The extents to make room for in the arena, unless the heap suits better.
  std::optional<Shape> findCapacity(Type element, ArrayRef<Extent> dims);
  /// A buffer in the arena, or a slot that `resize` has yet to fill.
  Stored findRoom(Type element, ArrayRef<Extent> dims);
  /// The same memory with other extents. A slot grows to hold them.
  Stored resize(Stored stored, ArrayRef<Extent> dims);
  Stored allocate(Type element, ArrayRef<Extent> dims);

  Values mapScalars(ValueRange values);

  /// Runs `emit` with the builder at the top level, before the current op.
  void atTopLevel(function_ref<void()> emit);
  bool followsFromShapes(Value value) const;
  Extent mapIndex(OpFoldResult value);
  Shape mapIndices(ArrayRef<OpFoldResult> values);

  /// A new buffer with the contents of `stored`.
  Stored duplicate(const Stored &stored);
  /// The tensor's contents in a buffer.
  Stored read(Value tensor);
  /// A buffer with the contents of `use`'s tensor, free to be overwritten.
  Stored write(OpOperand &use);
  bool canOverwrite(const Stored &stored, OpOperand &use) const;
  /// A dead operand that `op` can overwrite, element by element, with `init`.
  std::optional<Stored> findDeadInput(DestinationStyleOpInterface op,
                                      OpOperand &init);
  Value view(const Stored &stored);
  void copy(const Stored &from, Value toMemRef);

  func::FuncOp model;
  HostOp host;
  bool inPlace;
  Kit b;
  TensorLiveness liveness;
  IRMapping scalars;
  DenseMap<Value, Stored> tensors;
  /// The results that are caches, by position.
  DenseMap<size_t, Stored> caches;
  /// Scalars that depend on nothing but the input shapes.
  DenseSet<Value> shapeValues;
  ExtentBounds bounds{b, shapeValues};
  /// A block, and dynamic extents that it has checked.
  std::set<SmallVector<const void *>> checkedDims;
  int64_t numSlots = 0;
  /// The serial code being built, which will be a kernel too.
  scf::ExecuteRegionOp serial;
  /// The kernel being built, and the buffers that it has read across its rows.
  KernelOp kernel;
  DenseSet<Value> readAcrossRows;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_HOST_BUFFERIZER_H
