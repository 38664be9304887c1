// All tensors of a kernel lie in the arena or in the weights, so two bindings
// and a table of offsets reach any number of them.

#include "Forms.h"

namespace mlir::nn::kernel {

static int64_t countWords(Type type) { return getBytes(type) / 4; }

static Value loadWords(Kit &b, Value window, Extent first, Type type) {
  Values lanes;
  for (int64_t i = 0; i < countWords(type); ++i)
    lanes.push_back(
        fromBits(b, memref::LoadOp::create(b, window, (first + i).get(b)),
                 getElementTypeOrSelf(type)));
  return isa<VectorType>(type) ? vector::FromElementsOp::create(b, type, lanes)
                               : lanes[0];
}

static void storeWords(Kit &b, Value value, Value window, Extent first) {
  for (int64_t i = 0; i < countWords(value.getType()); ++i) {
    Value lane = isa<VectorType>(value.getType())
                     ? vector::ExtractOp::create(b, value, i)
                     : value;
    memref::StoreOp::create(b, toBits(b, lane, b.getI32Type()), window,
                            (first + i).get(b));
  }
}

int64_t poolBindings(gpu::GPUFuncOp shader) {
  Block &entry = shader.front();
  // The loop flag is the binding whose size is static.
  Values tensors = llvm::filter_to_vector(
      ValueRange(entry.getArguments()), [](Value memory) {
        return isBinding(memory) &&
               !cast<MemRefType>(memory.getType()).hasStaticShape();
      });
  Kit b(shader.getLoc(), shader.getBody());
  Type words = cast<MemRefType>(tensors[0].getType()).clone(b.getI32Type());
  Value weights = entry.insertArgument(0u, words, b.getLoc()),
        arena = entry.insertArgument(0u, words, b.getLoc()),
        table = entry.insertArgument(0u, words, b.getLoc());
  for (auto [position, tensor] : llvm::enumerate(tensors)) {
    b.setInsertionPointToStart(&entry);
    Extent start = b.extent(
        fromBits(b, memref::LoadOp::create(b, table, b.materialize(position)),
                 b.getIndexType()));
    Type type = cast<MemRefType>(tensor.getType()).getElementType();
    for (Operation *user : llvm::make_early_inc_range(tensor.getUsers())) {
      b.setInsertionPoint(user);
      Extent offset = b.extent(user->getOperands().back()) * countWords(type);
      if (auto store = dyn_cast<memref::StoreOp>(user)) {
        storeWords(b, store.getValue(), arena, start + offset);
        store.erase();
      } else if (auto update = dyn_cast<memref::AtomicRMWOp>(user)) {
        update.getMemrefMutable().assign(arena);
        update.getIndicesMutable().assign((start + offset).get(b));
      } else {
        IRRewriter(b).replaceOp(
            user,
            b.emitIfValue(
                b.isLess(start, 0),
                [&] { return loadWords(b, weights, offset - start - 1, type); },
                [&] { return loadWords(b, arena, start + offset, type); }));
      }
    }
  }
  entry.eraseArguments(3, tensors.size());
  shader.setType(b.getFunctionType(entry.getArgumentTypes(), {}));
  return tensors.size() - 3;
}

} // namespace mlir::nn::kernel
