// Spreads a kernel over the device, as its schedule says: an invocation per
// element, a workgroup per row where rows are reduced, tiles for a contraction,
// a workgroup per row for steps, or one invocation for a serial algorithm.

#include "ShaderBuilder.h"

#include "nn/Support/Sums.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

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
         llvm::enumerate(getLoopSizes(b, op), op.getIteratorTypesArray())) {
      bool isOuter = kind == utils::IteratorType::parallel &&
                     outerLoops.size() < outerRank;
      (isOuter ? outerLoops : innerLoops).push_back(loop);
      (isOuter ? outerSizes : innerSizes).push_back(size);
    }
    outerCount = product(outerSizes);
    innerCount = product(innerSizes);
  }

  /// All inner points, by the calling invocation alone.
  void emitSerial(Extent outer) {
    b.emitFor(0, innerCount, 1, [&](Extent inner) { emitPoint(outer, inner); });
  }

  /// All inner points, shared among a workgroup.
  void emitShared(Extent outer, Extent thread, int64_t threads) {
    if (op.getNumReductionLoops() == 0)
      b.emitFor(thread, innerCount, threads,
                [&](Extent inner) { emitPoint(outer, inner); });
    else if (Operation *combiner = getCombiner(op))
      emitReduction(combiner, outer, thread, threads);
    else
      b.emitIf(b.isEqual(thread, 0), [&] { emitSerial(outer); });
  }

  Extent outerCount, innerCount;

private:
  using Position = Shape;

  Position getPosition(Extent outer, Extent inner) {
    Position position(op.getNumLoops(), 0);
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

  void emitPoint(Extent outer, Extent inner) {
    Position position = getPosition(outer, inner);
    for (auto [value, init] :
         llvm::zip_equal(compute(position), op.getDpsInitsMutable()))
      shader.store(value, getAccess(init), position);
  }

  /// Each invocation sums a share of the row. Subgroups, or else a tree in
  /// memory, join the shares.
  void emitReduction(Operation *combiner, Extent outer, Extent thread,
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
                          [&](Extent inner, const Values &sum) {
                            return compute(getPosition(outer, inner), sum[0]);
                          })[0];
    Values own = {share};
    Extent period = ShaderBuilder::canShuffle(type)
                        ? shader.foldSubgroup(own, 1, combine)
                        : 1;
    Value shares = shader.allocateShared(type, threads);
    b.emitIf(b.isEqual(thread % period, 0),
             [&] { shader.storeShared(own[0], shares, thread / period); });
    if (period.is(1))
      emitTree(shares, type, thread, threads, combine);
    else
      gpu::BarrierOp::create(b);
    b.emitIf(b.isEqual(thread, 0), [&] {
      Position position = getPosition(outer, 0);
      Access result = getAccess(*op.getDpsInitOperand(0));
      Values total = b.emitFor(
          0, period.is(1) ? 1 : min(threads / period, threads), 1,
          shader.load(result, position), [&](Extent i, Values now) {
            return Values{combine(now[0], shader.loadShared(shares, type, i))};
          });
      shader.store(total[0], result, position);
    });
  }

  /// Each level halves the shares. Invocation 0 joins the last two itself, so
  /// it needs no barrier to read the total.
  void emitTree(Value shares, Type type, Extent thread, int64_t threads,
                function_ref<Value(Value, Value)> combine) {
    b.emitFor(0, llvm::Log2_64(threads), 1, [&](Extent level) {
      gpu::BarrierOp::create(b);
      Values shift = b.materialize({threads / 2, level});
      Extent half =
          b.extent(b.createOrFold<arith::ShRUIOp>(shift[0], shift[1]));
      b.emitIf(b.isLess(thread, half), [&] {
        Value own = shader.loadShared(shares, type, thread);
        Value other = shader.loadShared(shares, type, thread + half);
        shader.storeShared(combine(own, other), shares, thread);
      });
    });
  }

  ShaderBuilder &shader;
  Kit &b;
  linalg::GenericOp op;
  SmallVector<unsigned> outerLoops, innerLoops;
  Shape outerSizes, innerSizes;
};
} // namespace

static void emitPerElement(ShaderBuilder &shader, linalg::GenericOp op) {
  GenericEmitter emitter(shader, op, op.getNumParallelLoops());
  int64_t threads = getSchedule<WorkgroupAttr>(op).getInvocations();
  shader.launch("elements", ceilDiv(emitter.outerCount, threads), threads,
                [&](Extent group, Extent thread) {
                  Extent point = group * threads + thread;
                  shader.b.emitIf(shader.b.isLess(point, emitter.outerCount),
                                  [&] { emitter.emitSerial(point); });
                });
}

/// An op may read what other invocations stored for the op before it, so a
/// barrier stands between each two.
static void emitPerRow(ShaderBuilder &shader, ArrayRef<Operation *> ops,
                       unsigned rowRank) {
  SmallVector<GenericEmitter, 4> emitters;
  int64_t threads = 1;
  bool shuffles = false;
  for (Operation *op : ops) {
    auto generic = cast<linalg::GenericOp>(op);
    if (Operation *combiner =
            generic.getNumReductionLoops() ? getCombiner(generic) : nullptr)
      shuffles |= ShaderBuilder::canShuffle(combiner->getResult(0).getType());
    emitters.emplace_back(shader, generic, rowRank);
    threads =
        std::max(threads, getSchedule<WorkgroupAttr>(op).getInvocations());
  }
  shader.launchWithSubgroups("reduce", shuffles, emitters.front().outerCount,
                             threads, [&](Extent row, Extent thread) {
                               for (GenericEmitter &emitter : emitters) {
                                 if (&emitter != emitters.begin())
                                   BarrierOp::create(shader.b);
                                 emitter.emitShared(row, thread, threads);
                               }
                             });
}

static bool isSteps(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && loop.getNumResults() == 0 && !findSteps(loop).empty();
}

/// Whether a contraction is what its tiles' matrices multiply.
static bool suitsMatrices(ContractOp op) {
  auto schedule = getSchedule<WorkgroupTilesAttr>(op);
  return !schedule || llvm::all_of(schedule.getTiles(), [&](Attribute tile) {
    MatrixAttr matrix = cast<WorkgroupTileAttr>(tile).getMatrix();
    if (!matrix)
      return true;
    Type operand = matrix.getOperand();
    return op.getNumSums() == 1 &&
           (operand.isF16() ? op.getMayRound() && op.getSumType().isF32()
                            : getElementTypeOrSelf(op.getLhs()) == operand &&
                                  getElementTypeOrSelf(op.getRhs()) == operand);
  });
}

static bool isSupportedIn(FuncOp kernel, Operation *op) {
  if (isa<ContractOp>(op) && getSchedule<WorkgroupAttr>(op))
    return op->getParentOp()->getParentOp() == kernel &&
           isSteps(op->getParentOp());
  if (isa<AttendOp, ContractOp, linalg::GenericOp>(op))
    return op->getParentOp() == kernel;
  // A binding is a whole argument, and needs a size.
  if (auto view = dyn_cast<ViewOp>(op))
    return isa<BlockArgument>(view.getBuffer()) &&
           view.getDynamicSizes().size() == view.getType().getNumDynamicDims();
  return !isa_and_present<KernelDialect>(op->getDialect()) ||
         isa<YieldOp, ReturnOp>(op);
}

/// Fails unless the kernel of `ops`, which have effects, is of a known form.
static LogicalResult checkKernel(FuncOp kernel, ArrayRef<Operation *> ops) {
  WalkResult walk = kernel.getBody().walk([&](Operation *op) -> WalkResult {
    auto contract = dyn_cast<ContractOp>(op);
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (contract && (contract.isDepthwise() || contract.getGroup() != 1 ||
                     !contract.getLhsBlocks().empty() ||
                     (contract.getBlocks() &&
                      (contract.getBlocksAttr().getGroup() != 1 ||
                       *contract.getPanel() % GpuAttr::kLanes != 0))))
      return op->emitOpError("was packed for a CPU");
    if (contract && !suitsMatrices(contract))
      return op->emitOpError("cannot use the matrices of its schedule");
    if (isa<gpu::LaunchOp, func::CallOp>(op))
      return kernel.emitOpError("has been distributed already");
    if (generic && !llvm::all_of(generic.getIndexingMapsArray(), isLinear))
      return op->emitError("an indexing map that divides cannot run on Vulkan");
    if (!isSupportedIn(kernel, op))
      return op->emitOpError("cannot run on Vulkan");
    if (isCompute(op) && !op->hasAttr(scheduleAttrName))
      return op->emitOpError("has no schedule; --nnk-schedule-gpu chooses one");
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  if (!kernel.getBody().hasOneBlock() || !hasKnownLayouts(kernel) ||
      (llvm::any_of(ops, isCompute) && !llvm::all_of(ops, isCompute)) ||
      (llvm::any_of(ops, isSteps) && ops.size() > 1))
    return kernel.emitOpError("must be one block on views of buffers, with "
                              "either ops that compute or serial code");
  return success();
}

static LogicalResult distribute(FuncOp kernel) {
  // Serial code also computes with what it has loaded.
  SetVector<Operation *> found;
  auto isFound = [&](Value value) {
    return found.contains(value.getDefiningOp());
  };
  for (Operation &op : kernel.front().without_terminator()) {
    SetVector<Value> used(op.operand_begin(), op.operand_end());
    getUsedValuesDefinedAbove(op.getRegions(), used);
    if (!isMemoryEffectFree(&op) || llvm::any_of(used, isFound))
      found.insert(&op);
  }
  ArrayRef<Operation *> ops = found.getArrayRef();
  if (ops.empty())
    return success();
  if (failed(checkKernel(kernel, ops)))
    return failure();

  ShaderBuilder shader(kernel);
  shader.b.setLoc(ops.back()->getLoc());
  if (auto generic = dyn_cast<linalg::GenericOp>(ops.front())) {
    std::optional<unsigned> rowRank = getSharedRowRank(generic);
    rowRank ? emitPerRow(shader, ops, *rowRank)
            : emitPerElement(shader, generic);
  } else if (auto attend = dyn_cast<AttendOp>(ops.front())) {
    emitAttentionShader(shader, attend);
  } else if (auto contract = dyn_cast<ContractOp>(ops.front())) {
    emitContractShaders(shader, getSchedule<WorkgroupTilesAttr>(contract),
                        contract);
  } else if (isSteps(ops.front())) {
    emitStepShaders(shader, cast<scf::ForOp>(ops.front()));
  } else {
    shader.launch("serial", 1, 1, [&](Extent, Extent) {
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
    if (!TargetAttr::requireGpu(getOperation()))
      return signalPassFailure();
    for (FuncOp kernel : getOperation().getOps<FuncOp>())
      if (failed(distribute(kernel)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
