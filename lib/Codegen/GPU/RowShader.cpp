// With few rows the weights are read only once, so nothing is staged. A
// workgroup takes one row, and its invocations share the summed axis. For a
// small recurrent layer, it then goes through all the steps.

#include "MatrixProduct.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::nn::kernel {

namespace {
/// An invocation has four columns, and every `slices`-th run of their terms.
class RowEmitter {
public:
  RowEmitter(MatrixProduct &product, int64_t threads, int64_t across,
             Extent thread)
      : p(product), shader(p.shader), b(p.b), threads(threads), across(across),
        run(p.getRun()), step(threads / across * run), thread(thread) {}

  Extent batch = 0, row = 0, left = 0, part = 0;

  Values add(const Split &split) {
    return p.emitPart(split, getFirstTerm(), step, getZeros(),
                      [&](Extent done, const Values &totals) {
                        Extent k = part * split.span + done;
                        return multiply(k, readWeights(k), totals);
                      });
  }

  /// The same, with all of an invocation's weights read before `loop`.
  Values addFromRegisters(Operation *loop) {
    Values totals = getZeros();
    for (int64_t done = 0; done < p.depth.getStatic(); done += step) {
      OpBuilder::InsertPoint here = b.saveInsertionPoint();
      b.setInsertionPoint(loop);
      Extent k = getFirstTerm() + done;
      Values weights = readWeights(k);
      b.restoreInsertionPoint(here);
      totals = multiply(k, weights, totals);
    }
    return totals;
  }

  int64_t countOwnWeights() const {
    return llvm::divideCeil(p.depth.getStatic(), step) * run * p.sums * kLanes;
  }

  /// Joins the invocations' shares, and has each column finished by one.
  void finish(const Split &split, Values shares) {
    auto add = [&](Value x, Value y) -> Value {
      return b.scalar(x) + b.scalar(y);
    };
    Extent period = shader.foldSubgroup(shares, across, add);
    Value memory = shader.allocateShared(p.vectorType, threads * p.sums);
    b.emitIf(b.isLess(thread % period, across), [&] {
      Extent slot = thread / period * across + thread % across;
      for (auto [sum, share] : llvm::enumerate(shares))
        shader.storeShared(share, memory, slot * p.sums + sum);
    });
    // This also ends the reading of a state that the tail overwrites.
    BarrierOp::create(b);
    b.emitFor(thread, across * kLanes, threads, [&](Extent column) {
      Values totals =
          b.emitFor(0, min(threads / period, threads / across), 1, getZeros(),
                    [&](Extent slice, Values now) {
                      Extent slot = slice * across + column / kLanes;
                      for (auto [sum, total] : llvm::enumerate(now))
                        total =
                            add(total, shader.loadShared(memory, p.vectorType,
                                                         slot * p.sums + sum));
                      return now;
                    });
      for (Value &total : totals)
        total = p.getLane(total, column % kLanes);
      p.finish(split, part, batch, row, left + column, totals);
    });
  }

private:
  static constexpr int64_t kLanes = GpuAttr::kLanes;

  Values getZeros() { return Values(p.sums, b.constant(p.vectorType, 0)); }
  Extent getFirstTerm() const { return thread / across * run; }

  /// In the order [sum, term].
  Values readWeights(Extent k) {
    Values weights;
    for (int64_t sum = 0; sum < p.sums; ++sum)
      weights.append(p.readRhs(batch, left + thread % across * kLanes, k, sum,
                               p.sumType, run));
    return weights;
  }

  Values multiply(Extent k, const Values &weights, Values totals) {
    Shape position = p.getRowPosition(batch, row);
    for (int64_t first = 0; first < run; first += kLanes) {
      Value lhs = p.readLhs(position, k + first, p.sumType);
      for (int64_t lane = 0; lane < kLanes; ++lane)
        for (auto [sum, total] : llvm::enumerate(totals))
          total = p.multiplyAdd(p.getLane(lhs, lane),
                                weights[sum * run + first + lane], total);
    }
    return totals;
  }

  MatrixProduct &p;
  ShaderBuilder &shader;
  Kit &b;
  int64_t threads, across, run, step;
  Extent thread;
};
} // namespace

Extent emitRows(MatrixProduct &p, WorkgroupTilesAttr schedule) {
  int64_t threads = schedule.getInvocations(), across = schedule.getAcross();
  int64_t width = across * GpuAttr::kLanes;
  Shape grid = {p.batches, ceilDiv(p.columns, width), p.rows};
  Split split = p.split(product(grid), width, schedule.getFill(), p.getRun());
  grid.insert(grid.begin(), split.parts);
  p.shader.launchWithSubgroups("row", ShaderBuilder::canShuffle(p.sumType),
                               product(grid), threads,
                               [&](Extent group, Extent thread) {
                                 Shape at = delinearize(group, grid);
                                 RowEmitter emitter(p, threads, across, thread);
                                 emitter.part = at[0];
                                 emitter.batch = at[1];
                                 emitter.left = at[2] * width;
                                 emitter.row = at[3];
                                 emitter.finish(split, emitter.add(split));
                               });
  return split.parts;
}

/// Runs the iterations of `loop` from `first` on, with a workgroup for each
/// row.
static void launchSteps(ShaderBuilder &shader, scf::ForOp loop,
                        StringRef variant, int64_t threads, Extent rows,
                        Extent first, Extent count) {
  Kit &b = shader.b;
  size_t products = findSteps(loop).size();
  auto emitStep = [&](ContractOp op, Extent row, Extent thread,
                      Operation *steps) {
    MatrixProduct p(shader, op);
    int64_t across = llvm::PowerOf2Ceil(
        llvm::divideCeil(p.columns.getStatic(), GpuAttr::kLanes));
    RowEmitter emitter(p, threads, across, thread);
    emitter.row = row;
    Split whole{1, p.depth, {}};
    bool holdsWeights =
        emitter.countOwnWeights() * int64_t(products) <= kMostHeldWeights;
    emitter.finish(whole, holdsWeights ? emitter.addFromRegisters(steps)
                                       : emitter.add(whole));
    BarrierOp::create(b);
  };
  shader.launch(variant, rows, threads, [&](Extent row, Extent thread) {
    Values bounds = b.materialize({0, count, 1});
    auto steps = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2]);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(steps.getBody());
    IRMapping mapping;
    mapping.map(loop.getInductionVar(),
                (first + b.extent(steps.getInductionVar())).get(b));
    for (Operation &op : loop.getBody()->without_terminator()) {
      Operation *copy = b.clone(op, mapping);
      if (auto contract = dyn_cast<ContractOp>(copy)) {
        emitStep(contract, row, thread, steps);
        contract.erase();
      }
    }
  });
}

void emitStepShaders(ShaderBuilder &shader, scf::ForOp loop) {
  // A driver ends a dispatch that takes too long, and lavapipe its loops.
  constexpr int64_t mostSteps = 512;
  Kit &b = shader.b;
  ContractOp step = findSteps(loop).front();
  int64_t threads = getSchedule<WorkgroupAttr>(step).getInvocations();
  Extent rows = b.extent(step.getSizes()[0]),
         end = b.extent(loop.getUpperBound());
  if (rows.is(0))
    return;
  b.emitFor(b.extent(loop.getLowerBound()), end, mostSteps, [&](Extent first) {
    auto launch = [&](StringRef variant, int64_t invocations) {
      launchSteps(shader, loop, variant, invocations, rows, first,
                  min(end - first, mostSteps));
    };
    auto launchPortable = [&] {
      launch("steps", GpuAttr::kPortableInvocations);
    };
    if (threads <= GpuAttr::kPortableInvocations)
      return launchPortable();
    b.emitIf(
        shader.fits("steps large"), [&] { launch("steps large", threads); },
        launchPortable);
  });
}

} // namespace mlir::nn::kernel
