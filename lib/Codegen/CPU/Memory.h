// Vector loads and stores on buffers.

#ifndef NN_LIB_CODEGEN_CPU_MEMORY_H
#define NN_LIB_CODEGEN_CPU_MEMORY_H

#include "nn/Codegen/Common/Access.h"

namespace mlir::nn::kernel {

constexpr int64_t cacheLineBytes = 64;

/// A vector of which only the first `active` lanes may touch memory.
struct Width {
  Width(int64_t lanes) : lanes(lanes), active(lanes) {}
  Width(int64_t lanes, Index active) : lanes(lanes), active(active) {}

  bool isFull() const { return active.getStaticOr(0) >= lanes; }
  VectorType of(Type element) const { return VectorType::get(lanes, element); }
  Value getMask(ImplicitLocOpBuilder &b) const;

  int64_t lanes;
  Index active;
};

/// An element in a buffer.
struct Pointer {
  Value buffer;
  Type element;
  Index offset;

  static Pointer at(ImplicitLocOpBuilder &b, const Access &access,
                    ArrayRef<Index> position) {
    return {access.buffer, access.elementType, access.at(b, position)};
  }
  /// Scratch memory on the stack. It belongs at the start of a parallel region.
  static Pointer allocate(ImplicitLocOpBuilder &b, Type element, int64_t count);
  Pointer operator+(Index distance) const {
    return {buffer, element, offset + distance};
  }
  /// The same element at offset 0, which keeps its address in one register.
  Pointer rebase(ImplicitLocOpBuilder &b) const;
  /// This, or where `isValid` is false, `count` zeros. Null is true.
  Pointer orZeros(ImplicitLocOpBuilder &b, Value isValid, int64_t count) const;

  Value loadScalar(ImplicitLocOpBuilder &b) const;
  void storeScalar(ImplicitLocOpBuilder &b, Value scalar) const;
  /// Inactive lanes read zero.
  Value load(ImplicitLocOpBuilder &b, Width width, Index stride = 1) const;
  Value gather(ImplicitLocOpBuilder &b, Width width, Value distances) const;
  void store(ImplicitLocOpBuilder &b, Value vector, Width width,
             Index stride = 1) const;
  /// Asks for the element's cache line, which need not exist, in L2 or L1.
  void prefetch(ImplicitLocOpBuilder &b, int level) const;
};

Value splat(ImplicitLocOpBuilder &b, Value scalar, int64_t lanes);
/// The vector 0, 1, 2...
Value emitLaneNumbers(ImplicitLocOpBuilder &b, int64_t lanes, Type element);
/// sum + x * y, on vectors of floats or integers.
Value emitMultiplyAdd(ImplicitLocOpBuilder &b, Value x, Value y, Value sum);
/// x and y, where null is true.
Value emitBoth(ImplicitLocOpBuilder &b, Value x, Value y);

/// Emits `body` for each vector in [begin, end), the last possibly partial.
Values forEachVector(ImplicitLocOpBuilder &b, Index begin, Index end,
                     int64_t lanes, ValueRange initial,
                     function_ref<Values(Index, Width, Values)> body);
void forEachVector(ImplicitLocOpBuilder &b, Index begin, Index end,
                   int64_t lanes, function_ref<void(Index, Width)> body);

/// Emits an `nnk.parallel` whose region is `body(begin, end)`.
void emitParallel(ImplicitLocOpBuilder &b, Index count, Index cycles,
                  function_ref<void(Index, Index)> body);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_MEMORY_H
