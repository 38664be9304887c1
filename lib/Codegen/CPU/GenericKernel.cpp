// Elementwise ops, windows, gathers and reductions along rows.
//
// Vectors run along the innermost loop that repeats. What a task is depends on
// the kernel:
//
//   one parallel op            a run along that loop, or a chunk of a long one
//   one that transposes        a block of 64 by 64, turned in registers
//   reductions and their kin   a row, through all ops in turn

#include "BodyVectorizer.h"
#include "Kernels.h"
#include "PassDetail.h"
#include "Transpose.h"

#include "nn/Dialect/Kernel/IR/Rows.h"
#include "nn/Support/Sums.h"

namespace mlir::nn::kernel {

namespace {
/// A linalg.generic with its loops merged where memory allows.
class Nest {
public:
  /// The first `pinned` loops are kept as they are.
  Nest(Kit &b, linalg::GenericOp op, unsigned pinned)
      : schedule(getSchedule<VectorLoopAttr>(op)), sizes(getLoopSizes(b, op)),
        lanes(schedule.getLanes()), b(b), op(op) {
    for (OpOperand &operand : op->getOpOperands())
      accesses.push_back(
          Access::of(b, operand.get(), op.getMatchingIndexingMap(&operand)));
    mergeLoops(pinned);
    for (unsigned loop = pinned; loop < sizes.size(); ++loop)
      if (!sizes[loop].is(1))
        vectorLoop = loop;
    if (pinned == 0 && vectorLoop && op.getNumReductionLoops() == 0)
      unrollShortLoop();
  }

  bool canEmit() {
    if (!BodyVectorizer::canRun(*op.getBody(), vectorLoop))
      return false;
    return op.getNumReductionLoops() == 0 || getCombiner(op);
  }

  /// Emits the loops that follow those in `position`.
  void emit(Shape position) {
    if (op.getNumReductionLoops() != 0)
      return emitReduction(position);
    if (!vectorLoop)
      return emitPoint(position, 1);
    forEachOuter(position, {}, [&](ArrayRef<Extent> outer, const Values &) {
      emitRun(outer, 0, sizes[*vectorLoop]);
      return Values();
    });
  }

  /// Emits part of the vector loop of a parallel op.
  void emitRun(ArrayRef<Extent> outer, Extent begin, Extent end) {
    forEachVector(b, begin, end, lanes, [&](Extent i, Width width) {
      Shape position(outer);
      position.push_back(i);
      unrolled ? emitUnrolled(position, width) : emitPoint(position, width);
    });
  }

  /// The loop along which an input that the vector loop strides through is
  /// contiguous, if both loops are long enough to be read in squares.
  std::optional<unsigned> findTransposedLoop() {
    auto isLong = [&](unsigned loop) {
      return sizes[loop].getStaticOr(lanes) > lanes / 4;
    };
    for (unsigned loop = 0;
         !unrolled && loop < *vectorLoop && isLong(*vectorLoop); ++loop)
      for (size_t operand = 0; operand < accesses.size(); ++operand)
        if (isLong(loop) && isTransposed(operand, loop))
          return loop;
    return std::nullopt;
  }

  /// Emits the tasks of a parallel op, as blocks of `loop` and the vector loop.
  void emitTransposingTasks(unsigned loop) {
    constexpr int64_t block = 64;
    // Blocks follow the shorter loop first, which finishes cache lines soonest.
    std::array<unsigned, 2> order = {loop, *vectorLoop};
    if (sizes[loop].getStaticOr(1 << 20) <
        sizes[*vectorLoop].getStaticOr(1 << 20))
      std::swap(order[0], order[1]);
    Shape grid = sizes;
    for (unsigned blocked : order) {
      grid.push_back(ceilDiv(sizes[blocked], block));
      grid[blocked] = 1;
    }
    emitTasks(b, product(grid), estimateCycles(), [&](Extent task) {
      for (auto [operand, access] : llvm::enumerate(accesses))
        if (isTransposed(operand, loop))
          squares[operand] =
              Pointer::allocate(b, access.elementType, lanes * lanes);
      Shape position = delinearize(task, grid);
      for (unsigned blocked : llvm::reverse(order))
        position[blocked] = position.pop_back_val() * block;
      auto forEachRun = [&](unsigned along, function_ref<void(Width)> body) {
        Extent start = position[along], size = sizes[along];
        Extent rest = size % lanes, whole = size - rest;
        b.emitFor(start, min(start + block, whole), lanes, [&](Extent i) {
          position[along] = i;
          body(lanes);
        });
        position[along] = whole;
        if (!rest.is(0))
          b.emitFor(whole, min(start + block, size), lanes,
                    [&](Extent) { body({lanes, rest}); });
        position[along] = start;
      };
      forEachRun(loop, [&](Width rows) {
        forEachRun(*vectorLoop, [&](Width width) {
          emitSquare(position, loop, rows, width);
        });
      });
    });
  }

  Extent estimateCycles() {
    return product(sizes) / lanes *
           (estimateInstructions(*op.getBody()) / 2 + 2 * accesses.size());
  }

  VectorLoopAttr schedule;
  Shape sizes;
  /// The innermost loop that runs more than once, and is not unrolled.
  std::optional<unsigned> vectorLoop;
  int64_t lanes;

private:
  /// Whether an input is contiguous along `loop`, and not along the vector
  /// loop.
  bool isTransposed(size_t operand, unsigned loop) {
    ArrayRef<Extent> strides = accesses[operand].strides;
    return int64_t(operand) < op.getNumDpsInputs() && strides[loop].is(1) &&
           !isShortStride(strides[*vectorLoop]);
  }

  /// A last loop of a few steps would leave most lanes empty, so the vectors
  /// run along the one before it.
  void unrollShortLoop() {
    int64_t steps = sizes[*vectorLoop].getStaticOr(lanes);
    if (steps > std::min<int64_t>(lanes / 2, 4) ||
        steps * estimateInstructions(*op.getBody()) > 1024)
      return;
    unsigned loop = *vectorLoop;
    while (loop > 0 && sizes[loop - 1].is(1))
      --loop;
    if (loop > 0 && sizes[loop - 1].getStaticOr(lanes) >= lanes &&
        BodyVectorizer::canRun(*op.getBody(), loop - 1) &&
        llvm::all_of(ArrayRef(accesses).take_back(op.getNumDpsInits()),
                     [&](const Access &output) {
                       return output.strides[loop - 1].is(steps) &&
                              output.strides[*vectorLoop].is(1);
                     }))
      unrolled = std::exchange(*vectorLoop, loop - 1);
  }

  void emitUnrolled(Shape position, Width width) {
    int64_t steps = sizes[*unrolled].getStatic();
    position.resize(sizes.size(), 0);
    SmallVector<Values> results(op.getNumDpsInits());
    for (int64_t step = 0; step < steps; ++step) {
      Shape own = position;
      own[*unrolled] = step;
      BodyVectorizer vectorizer(b, width);
      for (auto [i, result] : llvm::enumerate(runBody(vectorizer, own)))
        results[i].push_back(result);
    }
    for (auto [vectors, output] :
         llvm::zip_equal(results, ArrayRef(accesses).take_back(results.size())))
      Pointer::at(output, position)
          .store(b, interleave(b, vectors),
                 {lanes * steps, width.active * steps});
  }

  /// Transposes a square of each such input to the stack, and runs its `rows`.
  void emitSquare(Shape position, unsigned loop, Width rows, Width width) {
    for (auto &[operand, square] : squares)
      emitTransposedCopy(b, Pointer::at(accesses[operand], position),
                         getStride(accesses[operand]), width, rows, square);
    Extent first = position[loop];
    b.emitFor(0, rows.active, 1, [&](Extent row) {
      position[loop] = first + row;
      squareRow = row;
      emitPoint(position, width);
    });
  }

  /// Folds a loop into the next where they walk memory as one. The outer loop
  /// is left with a single iteration, so that loops keep their numbers.
  void mergeLoops(unsigned pinned) {
    // A loop whose index the body reads must keep its meaning.
    llvm::SmallBitVector observed(sizes.size());
    op.walk([&](linalg::IndexOp index) { observed.set(index.getDim()); });
    SmallVector<utils::IteratorType> kinds = op.getIteratorTypesArray();
    std::optional<unsigned> outer;
    for (unsigned loop = pinned; loop < sizes.size(); ++loop) {
      if (sizes[loop].is(1))
        continue;
      if (outer && !observed[*outer] && !observed[loop] &&
          kinds[*outer] == kinds[loop] &&
          areContiguous(accesses, *outer, loop, sizes[loop]))
        sizes[loop] = sizes[loop] * std::exchange(sizes[*outer], 1);
      outer = loop;
    }
  }

  /// Emits the loops after `position` and before the vector loop.
  Values forEachOuter(Shape position, const Values &carried,
                      function_ref<Values(ArrayRef<Extent>, Values)> body) {
    if (position.size() >= vectorLoop.value_or(0))
      return body(position, carried);
    return emitSum(b, 0, sizes[position.size()], 1, carried,
                   [&](Extent i, const Values &now) {
                     Shape inner = position;
                     inner.push_back(i);
                     return forEachOuter(inner, now, body);
                   });
  }

  Extent getStride(const Access &access) {
    return vectorLoop ? access.strides[*vectorLoop] : 0;
  }

  /// Runs the body, with `sum` in place of a reduction's running result.
  Values runBody(BodyVectorizer &vectorizer, Shape position, Value sum = {}) {
    position.resize(sizes.size(), 0);
    if (op.hasIndexSemantics())
      vectorizer.setPosition(position, vectorLoop);
    Values arguments;
    // An argument that the body ignores is not loaded; it is usually the
    // output.
    for (auto [operand, access] : llvm::enumerate(accesses)) {
      Value argument = op.getBody()->getArgument(operand);
      if (squares.contains(operand))
        argument = (squares[operand] + squareRow * lanes).load(b, lanes);
      else if (!argument.use_empty())
        argument =
            vectorizer.load(Pointer::at(access, position), getStride(access));
      arguments.push_back(argument);
    }
    if (sum)
      arguments.back() = sum;
    return vectorizer.run(*op.getBody(), arguments);
  }

  void emitPoint(const Shape &position, Width width) {
    BodyVectorizer vectorizer(b, width);
    Values results = runBody(vectorizer, position);
    for (auto [result, output] :
         llvm::zip_equal(results, ArrayRef(accesses).take_back(results.size())))
      Pointer::at(output, position)
          .store(b, result, width, vectorLoop ? getStride(output) : 1);
  }

  /// The reduction's combiner, on scalars or on vectors.
  Value combine(Value x, Value y) {
    Operation *copy = b.clone(*getCombiner(op));
    copy->setOperands({x, y});
    copy->getResult(0).setType(x.getType());
    return copy->getResult(0);
  }

  /// Joins the lanes pairwise.
  Value combineLanes(Value vector) {
    for (int64_t half = lanes / 2; half > 0; half /= 2) {
      auto take = [&](int64_t from) -> Value {
        return vector::ShuffleOp::create(
            b, vector, vector, llvm::to_vector(llvm::seq(from, from + half)));
      };
      Value low = take(0);
      vector = combine(low, take(half));
    }
    return vector::ExtractOp::create(b, vector, 0);
  }

  /// Sums one row in several vectors, so that the additions overlap.
  void emitReduction(const Shape &row) {
    Extent length = vectorLoop ? sizes[*vectorLoop] : 1;
    int64_t chains = std::clamp<int64_t>(
        length.getStaticOr(4 * lanes) / (2 * lanes), 1, schedule.getChains());
    // The result's starting value joins last, so that it counts only once.
    Value neutral = splat(b,
                          arith::ConstantOp::create(
                              b, *arith::getNeutralElement(getCombiner(op))),
                          lanes);
    // A lane that does not exist keeps its sum.
    auto accumulate = [&](ArrayRef<Extent> outer, Extent i, Width width,
                          Value sum) {
      Shape position(outer);
      position.push_back(i);
      BodyVectorizer vectorizer(b, width);
      Value next = runBody(vectorizer, position, sum)[0];
      return width.isFull()
                 ? next
                 : arith::SelectOp::create(b, width.getMask(b), next, sum);
    };
    Values sums = forEachOuter(
        row, Values(chains, neutral), [&](ArrayRef<Extent> outer, Values now) {
          // Only this loop adds in blocks, which a short row has no need of.
          bool isShort = length.getStaticOr(4 * lanes) < 4 * lanes;
          Extent split = isShort ? 0 : length - length % (chains * lanes);
          now = emitSum(
              b, 0, split, chains * lanes, now, [&](Extent i, Values all) {
                for (auto [chain, sum] : llvm::enumerate(all))
                  sum = accumulate(outer, i + chain * lanes, lanes, sum);
                return all;
              });
          now[0] =
              forEachVector(b, split, length, lanes, now[0],
                            [&](Extent i, Width width, Values one) -> Values {
                              return {accumulate(outer, i, width, one[0])};
                            })[0];
          return now;
        });
    for (Value sum : llvm::drop_begin(sums))
      sums[0] = combine(sums[0], sum);
    Pointer result = Pointer::at(accesses.back(), row);
    Value total = combineLanes(sums[0]);
    result.storeScalar(b, combine(result.loadScalar(b), total));
  }

  Kit &b;
  linalg::GenericOp op;
  SmallVector<Access> accesses;
  /// A short loop within the vector loop.
  std::optional<unsigned> unrolled;
  /// The transposed copies of inputs, and the row of them being read.
  llvm::SmallMapVector<size_t, Pointer, 2> squares;
  Extent squareRow;
};
} // namespace

/// Whether the loops are in the order that `Nest` expects, and all operands are
/// memrefs with linear indices.
static bool hasPlainForm(linalg::GenericOp op) {
  auto isMemRef = llvm::IsaPred<MemRefType>;
  return llvm::is_sorted(op.getIteratorTypesArray()) &&
         llvm::all_of(op->getOperandTypes(), isMemRef) &&
         llvm::all_of(op.getIndexingMapsArray(), isLinear) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           AffineMap map = op.getMatchingIndexingMap(&init);
           return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
             return op.getStaticLoopRanges()[loop] == 1 ||
                    map.isFunctionOfDim(loop) ==
                        (loop < op.getNumParallelLoops());
           });
         });
}

/// A lone parallel op: every run along its vector loop is a task, and long runs
/// are cut into several.
static void emitElementwiseTasks(Kit &b, Nest &nest) {
  int64_t chunk = nest.schedule.getChunk();
  ArrayRef<Extent> outer = ArrayRef(nest.sizes).take_front(*nest.vectorLoop);
  Extent length = nest.sizes[*nest.vectorLoop];
  Extent rows = product(outer);
  // With enough runs for every thread, cutting them would only add divisions.
  bool cuts =
      length.getStaticOr(4 * chunk) > 2 * chunk && rows.getStaticOr(1) < 16;
  Extent pieces = cuts ? ceilDiv(length, chunk) : 1;
  emitTasks(b, rows * pieces, nest.estimateCycles(), [&](Extent task) {
    Shape split = delinearize(task, {rows, pieces});
    Extent start = split[1] * chunk;
    nest.emitRun(delinearize(split[0], outer), start,
                 cuts ? min(start + chunk, length) : length);
  });
}

LogicalResult emitGenerics(Kit &b, ArrayRef<linalg::GenericOp> ops,
                           unsigned rowRank) {
  if (!llvm::all_of(ops, hasPlainForm) ||
      !llvm::all_of(ops, getSchedule<VectorLoopAttr>))
    return failure();
  linalg::GenericOp first = ops.front();
  bool isElementwise = ops.size() == 1 && first.getNumReductionLoops() == 0;
  if (ops.size() == 1)
    rowRank = isElementwise ? 0 : first.getNumParallelLoops();
  std::vector<Nest> nests;
  Extent cycles = 0;
  for (linalg::GenericOp op : ops) {
    if (!nests.emplace_back(b, op, rowRank).canEmit())
      return failure();
    cycles = cycles + nests.back().estimateCycles();
  }
  if (isElementwise && nests[0].vectorLoop) {
    if (std::optional<unsigned> loop = nests[0].findTransposedLoop())
      nests[0].emitTransposingTasks(*loop);
    else
      emitElementwiseTasks(b, nests[0]);
    return success();
  }
  ArrayRef<Extent> rows = ArrayRef(nests[0].sizes).take_front(rowRank);
  emitTasks(b, product(rows), cycles, [&](Extent row) {
    Shape position = delinearize(row, rows);
    for (Nest &nest : nests)
      nest.emit(position);
  });
  return success();
}

} // namespace mlir::nn::kernel
