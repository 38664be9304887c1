// Chooses how a kernel is spread over the device: an invocation per element, a
// workgroup per row where rows are reduced, tiles for a contraction, or one
// invocation for a serial algorithm.

#include "ShaderBuilder.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/Sums.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "nn/Codegen/GPU/Passes.h.inc"

namespace {
/// A linalg.generic whose loops are split into outer ones, which the launch
/// covers, and inner ones.
class GenericEmitter {
public:
  /// The outer loops are the first `outerRank` parallel ones.
  GenericEmitter(ShaderBuilder &shader, linalg::GenericOp op,
                 unsigned outerRank)
      : shader(shader), b(shader.b), op(op) {
    for (auto [loop, size, kind] :
         llvm::enumerate(getLoopSizes(op), op.getIteratorTypesArray())) {
      bool isOuter = kind == utils::IteratorType::parallel &&
                     outerLoops.size() < outerRank;
      (isOuter ? outerLoops : innerLoops).push_back(loop);
      (isOuter ? outerSizes : innerSizes).push_back(size.get(b));
    }
    outerCount = product(outerSizes);
    innerCount = product(innerSizes);
  }

  /// All inner points, by the calling invocation alone.
  void emitSerial(Index outer) {
    emitFor(b, 0, innerCount, 1, [&](Index inner) { emitPoint(outer, inner); });
  }

  /// All inner points, shared among a workgroup.
  void emitShared(Index outer, Index thread, int64_t threads) {
    if (op.getNumReductionLoops() == 0)
      emitFor(b, thread, innerCount, threads,
              [&](Index inner) { emitPoint(outer, inner); });
    else if (Operation *combiner = getCombiner(op))
      emitReduction(combiner, outer, thread, threads);
    else
      emitIf(b, isEqual(b, thread, 0), [&] { emitSerial(outer); });
  }

  Index outerCount, innerCount;

private:
  using Position = SmallVector<Index>;

  Position getPosition(Index outer, Index inner) {
    Position position(op.getNumLoops());
    for (auto [loop, index] :
         llvm::zip(outerLoops, delinearize(outer, outerSizes)))
      position[loop] = index;
    for (auto [loop, index] :
         llvm::zip(innerLoops, delinearize(inner, innerSizes)))
      position[loop] = index;
    return position;
  }

  Access getAccess(OpOperand &operand) {
    return Access::of(b, operand.get(), op.getMatchingIndexingMap(&operand));
  }

  /// Runs the body. `sum`, if given, stands in for the one result's element.
  Values compute(const Position &position, Value sum = {}) {
    Values arguments;
    for (OpOperand &operand : op->getOpOperands()) {
      Value value = operand.get();
      if (sum && op.isDpsInit(&operand))
        value = sum;
      else if (isa<MemRefType>(value.getType()) &&
               op.payloadUsesValueFromOperand(&operand))
        value = shader.load(getAccess(operand), position);
      arguments.push_back(value);
    }
    return shader.inlineBlock(*op.getBody(), arguments, position);
  }

  void emitPoint(Index outer, Index inner) {
    Position position = getPosition(outer, inner);
    for (auto [value, init] :
         llvm::zip_equal(compute(position), op.getDpsInitsMutable()))
      shader.store(value, getAccess(init), position);
  }

  /// Each invocation sums a share of the row, and a tree joins the shares.
  void emitReduction(Operation *combiner, Index outer, Index thread,
                     int64_t threads) {
    Type type = combiner->getResult(0).getType();
    auto combine = [&](Value x, Value y) {
      Operation *copy = b.clone(*combiner);
      copy->setOperands({x, y});
      return copy->getResult(0);
    };
    Value neutral =
        arith::ConstantOp::create(b, *arith::getNeutralElement(combiner));
    Value share = emitSum(b, thread, innerCount, threads, neutral,
                          [&](Index inner, const Values &sum) {
                            return compute(getPosition(outer, inner), sum[0]);
                          })[0];
    Value shares = shader.allocateShared(type, threads);
    shader.storeShared(share, shares, thread);
    emitFor(b, 0, llvm::Log2_64(threads), 1, [&](Index level) {
      shader.barrier();
      Values shift = toValues(b, {threads / 2, level});
      Index half(b, b.createOrFold<arith::ShRUIOp>(shift[0], shift[1]));
      emitIf(b, isLess(b, thread, half), [&] {
        Value own = shader.loadShared(shares, type, thread);
        Value other = shader.loadShared(shares, type, thread + half);
        shader.storeShared(combine(own, other), shares, thread);
      });
    });
    emitIf(b, isEqual(b, thread, 0), [&] {
      Position position = getPosition(outer, 0);
      Access result = getAccess(*op.getDpsInitOperand(0));
      Value initial = shader.load(result, position);
      shader.store(combine(initial, shader.loadShared(shares, type, 0)), result,
                   position);
    });
  }

  ShaderBuilder &shader;
  ImplicitLocOpBuilder &b;
  linalg::GenericOp op;
  SmallVector<unsigned> outerLoops, innerLoops;
  SmallVector<Index> outerSizes, innerSizes;
};
} // namespace

static void emitPerElement(ShaderBuilder &shader, const Workgroup &workgroup,
                           linalg::GenericOp op) {
  GenericEmitter emitter(shader, op, op.getNumParallelLoops());
  int64_t threads = workgroup.invocations;
  shader.launch(ceilDiv(emitter.outerCount, threads), threads,
                [&](Index group, Index thread) {
                  Index point = group * threads + thread;
                  emitIf(shader.b, isLess(shader.b, point, emitter.outerCount),
                         [&] { emitter.emitSerial(point); });
                });
}

static void emitPerRow(ShaderBuilder &shader, const Workgroup &workgroup,
                       ArrayRef<Operation *> ops, unsigned rowRank) {
  SmallVector<GenericEmitter, 4> emitters;
  // Fewer invocations than a subgroup has would save nothing.
  int64_t threads = 32;
  for (Operation *op : ops) {
    Index length =
        emitters.emplace_back(shader, cast<linalg::GenericOp>(op), rowRank)
            .innerCount;
    while (threads < workgroup.invocations &&
           threads < length.getStaticOr(INT32_MAX))
      threads *= 2;
  }
  shader.launch(emitters.front().outerCount, threads,
                [&](Index row, Index thread) {
                  for (GenericEmitter &emitter : emitters) {
                    if (&emitter != emitters.begin())
                      shader.barrier(/*ordersBuffers=*/true);
                    emitter.emitShared(row, thread, threads);
                  }
                });
}

static LogicalResult distribute(func::FuncOp kernel,
                                const Workgroup &workgroup) {
  SmallVector<Operation *> ops;
  for (Operation &op : kernel.front().without_terminator())
    if (!isMemoryEffectFree(&op))
      ops.push_back(&op);
  if (ops.empty())
    return success();
  for (Operation *op : ops)
    if (auto generic = dyn_cast<linalg::GenericOp>(op);
        generic && !llvm::all_of(generic.getIndexingMapsArray(), isLinear))
      return op->emitError("an indexing map that divides cannot run on Vulkan");

  ShaderBuilder shader(kernel);
  shader.b.setLoc(ops.back()->getLoc());
  auto generic = dyn_cast<linalg::GenericOp>(ops.front());
  if (auto rowRank = kernel->getAttrOfType<IntegerAttr>(rowRankAttrName)) {
    emitPerRow(shader, workgroup, ops, rowRank.getInt());
  } else if (generic && generic.getNumReductionLoops() &&
             getCombiner(generic)) {
    emitPerRow(shader, workgroup, ops, generic.getNumParallelLoops());
  } else if (generic) {
    emitPerElement(shader, workgroup, generic);
  } else if (auto contract = dyn_cast<ContractOp>(ops.front())) {
    if (contract.isDepthwise() || contract.getGroup() != 1)
      return contract.emitError("this contraction was packed for a CPU");
    emitContractShaders(shader, workgroup, contract);
  } else if (isa<KernelDialect>(ops.front()->getDialect())) {
    return ops.front()->emitOpError("cannot run on Vulkan");
  } else {
    shader.launch(1, 1, [&](Index, Index) {
      IRMapping mapping;
      for (Operation *op : ops)
        shader.b.clone(*op, mapping);
    });
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  return success();
}

namespace {
struct DistributePass : impl::DistributePassBase<DistributePass> {
  void runOnOperation() override {
    Workgroup workgroup = llvm::cantFail(lookupTarget("vulkan")).workgroup;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kernelAttrName) &&
          failed(distribute(function, workgroup)))
        signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
