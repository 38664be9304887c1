// Vector loads and stores on buffers.

#ifndef NN_LIB_CODEGEN_CPU_MEMORY_H
#define NN_LIB_CODEGEN_CPU_MEMORY_H

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::nn::kernel {

constexpr int64_t cacheLineBytes = 64;

/// A vector of which only the first `active` lanes may touch memory.
struct Width {
  Width(int64_t lanes) : lanes(lanes), active(lanes) {}
  Width(int64_t lanes, Extent active) : lanes(lanes), active(active) {}

  bool isFull() const { return active.getStaticOr(0) >= lanes; }
  VectorType of(Type element) const { return VectorType::get(lanes, element); }
  Value getMask(Kit &b) const;

  int64_t lanes;
  Extent active;
};

/// An element in a buffer.
struct Pointer {
  Value buffer;
  Type element;
  Extent offset;

  static Pointer at(const Access &access, ArrayRef<Extent> position) {
    return {access.buffer, access.elementType, access.at(position)};
  }
  /// Scratch memory on the stack.
  static Pointer allocate(Kit &b, Type element, int64_t count);
  Pointer operator+(Extent distance) const {
    return {buffer, element, offset + distance};
  }
  /// The same element at offset 0, which keeps its address in one register.
  Pointer rebase(Kit &b) const;
  /// This, or where `isValid` is false, `count` zeros. Null is true.
  Pointer orZeros(Kit &b, Value isValid, int64_t count) const;

  Value loadScalar(Kit &b) const;
  void storeScalar(Kit &b, Value scalar) const;
  /// Inactive lanes read zero.
  Value load(Kit &b, Width width, Extent stride = 1) const;
  Value gather(Kit &b, Width width, Value distances) const;
  void store(Kit &b, Value vector, Width width, Extent stride = 1) const;
  /// Asks for the element's cache line, which need not exist, in L2 or L1.
  void prefetch(Kit &b, int level) const;
};

Value splat(Kit &b, Value scalar, int64_t lanes);
/// The vector 0, 1, 2...
Value emitLaneNumbers(Kit &b, int64_t lanes, Type element);
/// sum + x * y, on vectors of floats or integers.
Value emitMultiplyAdd(Kit &b, Value x, Value y, Value sum);

/// Whether a vector whose lanes lie `stride` apart is a few loads and a
/// shuffle.
bool isShortStride(Extent stride);
Value concatenate(Kit &b, ArrayRef<Value> vectors);
/// The vector whose lanes are those of `vectors` in turn.
Value interleave(Kit &b, ArrayRef<Value> vectors);

/// Emits `body` for each vector in [begin, end), the last possibly partial.
Values forEachVector(Kit &b, Extent begin, Extent end, int64_t lanes,
                     ValueRange initial,
                     function_ref<Values(Extent, Width, Values)> body);
void forEachVector(Kit &b, Extent begin, Extent end, int64_t lanes,
                   function_ref<void(Extent, Width)> body);

/// Emits `body` for each of `count` tasks, which threads may share.
void emitTasks(Kit &b, Extent count, Extent cycles,
               function_ref<void(Extent)> body);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_MEMORY_H
