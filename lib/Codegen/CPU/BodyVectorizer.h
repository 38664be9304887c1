// Runs a scalar body for consecutive iterations of one loop at once.

#ifndef NN_LIB_CODEGEN_CPU_BODYVECTORIZER_H
#define NN_LIB_CODEGEN_CPU_BODYVECTORIZER_H

#include "Memory.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nn::kernel {

/// What a scalar value is in each lane.
struct Lanes {
  /// A scalar if all lanes agree, and otherwise a vector.
  Value value;
  /// If set, lane i holds `first + i * step` whenever `guard`, if any, is true.
  /// This turns a gather into a load, also behind a clamp or a remainder.
  Value first, guard;
  int64_t step = 0;

  Lanes(Value value = {}) : value(value) {}
  bool isUniform() const { return !isa<VectorType>(value.getType()); }
};

class BodyVectorizer {
public:
  BodyVectorizer(Kit &b, Width width) : b(b), width(width) {}

  /// Whether `run` can handle `body` with lanes along `loop`.
  static bool canRun(Block &body, std::optional<unsigned> loop);

  /// Sets what `linalg.index` gives. The lanes count up along `loop`.
  void setPosition(ArrayRef<Extent> position, std::optional<unsigned> loop);
  /// Returns what `body` yields, as vectors.
  Values run(Block &body, ValueRange arguments);
  /// A value of the body that was run, as a vector.
  Value getVector(Value scalar) { return toVector(lookup(scalar)); }

  /// An operand's elements: a scalar if `stride` is 0.
  Value load(const Pointer &pointer, Extent stride);

private:
  Lanes lookup(Value value) const { return values.lookup_or(value, value); }
  Value toVector(const Lanes &lanes);
  SmallVector<Lanes> runBlock(Block &block, ArrayRef<Lanes> arguments);
  void runElementwise(Operation *op);
  bool compareIndex(arith::CmpIOp op);
  void trackIndex(Operation *op, Lanes &result);
  void runLoad(memref::LoadOp op);
  void runLoop(scf::ForOp op);

  Kit &b;
  Width width;
  SmallVector<Lanes> position;
  DenseMap<Value, Lanes> values;
  /// How many copies of the innermost body the enclosing unrolling makes.
  int64_t copies = 1;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_BODYVECTORIZER_H
