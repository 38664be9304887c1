// Places temporaries in one arena, by lifetime.
//
// A temporary's size is a number of bytes times some run-time extents. Those
// with the same extents form a pool, laid out at compile time and scaled at run
// time. Pools whose lifetimes do not overlap share their memory in turn.
//
//   a: 256 * n bytes, used by ops 1-2     offset 0
//   b: 128 * n bytes, ops 2-3             offset 256 * n
//   c: 256 * n bytes, ops 3-4             offset 0, as a is dead

#include "PassDetail.h"

#include "nn/Codegen/Host/WeightsLayout.h"
#include "nn/Dialect/Kernel/IR/Access.h"

#include <map>
#include <queue>

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "nn/Codegen/Host/Passes.h.inc"

// More than any address space holds, and far from overflowing 64 bits.
constexpr double maxBytes = 0x1p47;

namespace {
struct Temporary {
  AllocOp op;
  /// The first and last steps that use it.
  unsigned first = ~0u, last = 0;
  int64_t size = 0, offset = 0;
};

/// First-fit allocation, which keeps reusing the lowest and so warmest memory.
class FreeList {
public:
  int64_t take(int64_t size) {
    for (auto [offset, length] : holes) {
      // A hole at the end is never too small, since it can grow.
      if (length < size && offset + length != end)
        continue;
      int64_t start = offset, left = length - size;
      holes.erase(start);
      if (left > 0)
        holes[start + size] = left;
      end = std::max(end, start + size);
      return start;
    }
    return std::exchange(end, end + size);
  }

  /// Merges the hole with its neighbours.
  void release(int64_t offset, int64_t size) {
    if (auto next = holes.find(offset + size); next != holes.end()) {
      size += next->second;
      holes.erase(next);
    }
    auto after = holes.lower_bound(offset);
    if (after != holes.begin())
      if (auto before = std::prev(after);
          before->first + before->second == offset) {
        before->second += size;
        return;
      }
    holes[offset] = size;
  }

  int64_t end = 0;

private:
  std::map<int64_t, int64_t> holes;
};

struct Pool {
  Values factors;
  /// Whether alignment comes from rounding the scale, and not the sizes.
  bool roundsScale = false;
  SmallVector<Temporary> members;
  unsigned first = ~0u, last = 0;

  /// Assigns offsets and returns the total, both before scaling.
  int64_t layOut() {
    llvm::stable_sort(members, [](const Temporary &x, const Temporary &y) {
      return x.first < y.first;
    });
    FreeList memory;
    // The live members, with the one that dies first on top.
    std::priority_queue<std::pair<int64_t, const Temporary *>> live;
    for (Temporary &member : members) {
      for (; !live.empty() && live.top().second->last < member.first;
           live.pop())
        memory.release(live.top().second->offset, live.top().second->size);
      member.offset = memory.take(member.size);
      live.emplace(-int64_t(member.last), &member);
    }
    return memory.end;
  }
};

class ArenaPlanner {
public:
  ArenaPlanner(HostOp host, int64_t alignment)
      : body(host.front()), b(host.getLoc(), host.getContext()),
        alignment(alignment) {
    number(body);
  }

  LogicalResult run() {
    for (AllocOp op : body.getOps<AllocOp>())
      if (failed(collect(op)))
        return failure();
    releaseSlots();
    if (failed(hoistExtents()))
      return failure();
    Extent total = place();
    for (ShapesOp report : body.getOps<ShapesOp>())
      report.getWorkspaceBytesMutable().assign(total.get(b));
    return success();
  }

private:
  /// The steps are the ops outside all loops.
  void number(Block &block) {
    for (Operation &op : block) {
      times[&op] = steps.size();
      steps.push_back(&op);
      if (isa<scf::IfOp>(op))
        for (Region &region : op.getRegions())
          for (Block &side : region)
            number(side);
    }
  }

  /// A buffer that is used anywhere in a loop lives through all of it.
  void extend(Temporary &temporary, Operation *user) {
    while (!times.contains(user))
      user = user->getParentOp();
    temporary.first = std::min(temporary.first, times.at(user));
    temporary.last = std::max(temporary.last, times.at(user));
  }

  void extend(Temporary &temporary, Value value) {
    for (Operation *user : value.getUsers()) {
      if (!isView(user))
        extend(temporary, user);
      for (Value result : user->getResults())
        if (isa<BufferType, MemRefType>(result.getType()))
          extend(temporary, result);
    }
  }

  /// Empties each slot of the heap after its last use.
  void releaseSlots() {
    std::map<int64_t, Temporary> slots;
    body.walk([&](ReserveOp op) {
      extend(slots[op.getSlot()], op.getOperation());
      extend(slots[op.getSlot()], op.getResult());
    });
    for (auto [slot, life] : slots) {
      Operation *last = steps[life.last];
      while (!last->getBlock()->findAncestorOpInBlock(*steps[life.first]))
        last = last->getParentOp();
      // The runtime reads what is reported after the program has ended.
      if (isa<ReportOp>(last))
        continue;
      b.setInsertionPointAfter(last);
      ReleaseOp::create(b, slot);
    }
  }

  /// Puts a temporary into the pool of its run-time extents.
  LogicalResult collect(AllocOp op) {
    Temporary temporary{op};
    extend(temporary, op.getResult());
    Values factors;
    double bytes = op.getElementBytes();
    for (Value dim : op.getDims()) {
      if (std::optional<int64_t> number = getConstantIntValue(dim))
        bytes *= std::max<int64_t>(*number, 0);
      else
        factors.push_back(dim);
    }
    totalBytes += bytes;
    if (bytes > maxBytes || totalBytes > maxBytes * 1024)
      return emitError(op.getLoc(), "a temporary tensor of ")
             << bytes << " bytes is too large";
    llvm::sort(factors, [&](Value x, Value y) {
      return times.lookup(x.getDefiningOp()) < times.lookup(y.getDefiningOp());
    });
    // Rounding 4 bytes a row up to 64 would waste 15 sixteenths at any scale.
    bool roundsScale = !factors.empty() && 4 * bytes < alignment;
    temporary.size =
        llvm::alignTo(std::max<int64_t>(bytes, 1), roundsScale ? 1 : alignment);

    SmallVector<unsigned> key = {roundsScale};
    for (Value factor : factors)
      key.push_back(times.lookup(factor.getDefiningOp()));
    Pool &pool = pools[key];
    pool.factors = factors;
    pool.roundsScale = roundsScale;
    pool.first = std::min(pool.first, temporary.first);
    pool.last = std::max(pool.last, temporary.last);
    pool.members.push_back(temporary);
    return success();
  }

  /// Offsets need every extent, so all that follows from the input shapes moves
  /// to the top. The builder is left after it.
  LogicalResult hoistExtents() {
    DenseSet<Value> known;
    Block::iterator end = body.begin();
    for (Operation &op : llvm::make_early_inc_range(body)) {
      if (!isShapeArithmetic(&op) ||
          !llvm::all_of(op.getOperands(),
                        [&](Value operand) { return known.contains(operand); }))
        continue;
      known.insert_range(op.getResults());
      if (op.getIterator() == end)
        ++end;
      else
        op.moveBefore(&body, end);
    }
    b.setInsertionPoint(&body, end);
    workspace = BaseOp::create(b, BaseKind::Workspace, 0);
    for (AllocOp op : body.getOps<AllocOp>())
      if (!llvm::all_of(op.getDims(),
                        [&](Value dim) { return known.contains(dim); }))
        return op.emitOpError(
            "has an extent that does not follow from the input shapes");
    return success();
  }

  /// The pool's run-time scale. Adds its size, in floating point, to
  /// `estimate`.
  Extent emitScale(const Pool &pool, int64_t size, Value &estimate) {
    Extent scale = 1;
    Value bytes = arith::ConstantOp::create(b, b.getF64FloatAttr(size));
    for (Extent factor : b.extents(pool.factors)) {
      // An extent in a branch that is not taken may be negative.
      factor = max(factor, 0);
      scale = scale * factor;
      Value wide = arith::IndexCastOp::create(b, b.getI64Type(), factor.get(b));
      bytes = arith::MulFOp::create(
          b, bytes, arith::SIToFPOp::create(b, b.getF64Type(), wide));
    }
    estimate = arith::AddFOp::create(b, estimate, bytes);
    return pool.roundsScale ? roundUp(scale, alignment) : scale;
  }

  /// Gives each pool the first slot whose pools are dead by then. A slot is as
  /// large as the largest of them, and the result is the sum of the slots.
  Extent place() {
    struct Placed {
      Pool *pool;
      Extent scale;
    };
    struct Slot {
      SmallVector<Placed> pools;
      Extent size = 0;
    };
    SmallVector<Pool *> order;
    for (auto &entry : pools)
      order.push_back(&entry.second);
    llvm::stable_sort(order,
                      [](Pool *x, Pool *y) { return x->first < y->first; });

    SmallVector<Slot> slots;
    Value estimate = arith::ConstantOp::create(b, b.getF64FloatAttr(0));
    for (Pool *pool : order) {
      Slot *slot = llvm::find_if(slots, [&](const Slot &other) {
        return other.pools.back().pool->last < pool->first;
      });
      if (slot == slots.end())
        slot = &slots.emplace_back();
      int64_t size = pool->layOut();
      slot->pools.push_back({pool, emitScale(*pool, size, estimate)});
      slot->size = max(slot->size, slot->pools.back().scale * size);
    }
    // The integer sums may have wrapped, which this estimate cannot.
    Value limit = arith::ConstantOp::create(b, b.getF64FloatAttr(maxBytes));
    cf::AssertOp::create(
        b, arith::CmpFOp::create(b, arith::CmpFPredicate::OLE, estimate, limit),
        "the input shapes need more working memory than can be addressed");

    Extent start = 0;
    SmallVector<AllocOp> replaced;
    for (Slot &slot : slots) {
      for (auto [pool, scale] : slot.pools)
        for (Temporary &member : pool->members) {
          member.op.replaceAllUsesWith(b.createOrFold<OffsetOp>(
              workspace, (start + scale * member.offset).get(b)));
          replaced.push_back(member.op);
        }
      start = start + slot.size;
    }
    b.setInsertionPointToStart(&body);
    for (AllocOp op : replaced)
      op.erase();
    return start;
  }

  Block &body;
  Kit b;
  int64_t alignment;
  Value workspace;
  SmallVector<Operation *> steps;
  DenseMap<Operation *, unsigned> times;
  std::map<SmallVector<unsigned>, Pool> pools;
  double totalBytes = 0;
};
} // namespace

namespace {
struct PlanMemoryPass : impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    HostOp host = HostOp::require(getOperation(), HostKind::Run);
    if (!host)
      return signalPassFailure();
    auto reports = host.getOps<ShapesOp>();
    if (!llvm::hasSingleElement(reports) ||
        (*reports.begin()).getWorkspaceBytes()) {
      emitError(host.getLoc(),
                "expected one nnk.shapes that has no workspace yet");
      return signalPassFailure();
    }
    auto target = getOperation()->getAttrOfType<TargetAttr>(TargetAttr::kName);
    int64_t alignment =
        target && target.getGpu() ? bindingAlignment : bufferAlignment;
    if (failed(ArenaPlanner(host, alignment).run()) ||
        failed(layOutWeights(getOperation(), host, alignment)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
