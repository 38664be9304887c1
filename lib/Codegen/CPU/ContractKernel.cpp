// The loops around the register tile: blocking for cache, remainders, and the
// tail.

#include "PassDetail.h"
#include "RegisterTile.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/Sums.h"

namespace mlir::nn::kernel {

// Enough independent sums to hide the latency of two multiply-add units.
constexpr int64_t minChains = 8;

namespace {
class ContractEmitter {
public:
  ContractEmitter(ImplicitLocOpBuilder &b, const Target &target, ContractOp op)
      : b(b), target(target), op(op), shape(b, target, op), tail(b, op),
        vectors(shape.getVectors()), tileRows(shape.chooseTileRows()),
        tailInstructions(estimateInstructions(op.getTail().front())) {}

  void run() {
    // Few rows need several panels at once to keep the multipliers busy.
    int64_t few = shape.rows.getStaticOr(1);
    if (few * vectors >= minChains || few > tileRows || shape.panels.is(1))
      return emitBlocks();
    emitIf(
        b, isEqual(b, shape.rows, few), [&] { emitFewRows(few); },
        [&] { emitBlocks(); });
  }

private:
  Index getPanelBytes() {
    return shape.panelElements * getStorageBytes(shape.rhs.elementType);
  }

  Index estimateCycles() {
    Index perRow = shape.panelElements / (2 * shape.lanes * shape.group) +
                   vectors * (2 + tailInstructions / (2 * shape.sums));
    Index cycles = product(shape.batch) * shape.panels *
                   max(shape.rows * perRow, getPanelBytes() / 32);
    // A recurrent step finds the other threads awake, so less work pays.
    return op.getBackwards() ? cycles * 4 : cycles;
  }

  /// Emits the tasks, each a position in `sizes`, with room to spill `capacity`
  /// vectors.
  void emitTasks(ArrayRef<Index> sizes, int64_t capacity,
                 function_ref<void(ArrayRef<Index>)> body) {
    emitParallel(
        b, product(sizes), estimateCycles(), [&](Index begin, Index end) {
          spill = Pointer::allocate(b, op.getSumType(), capacity * shape.lanes);
          emitFor(b, begin, end, 1, [&](Index task) {
            if (op.getBackwards())
              task = select(b, op.getBackwards(), begin + end - 1 - task, task);
            body(delinearize(task, sizes));
          });
        });
  }

  void emitFewRows(int64_t rows) {
    int64_t count =
        std::min<int64_t>(llvm::divideCeil(minChains, rows * vectors),
                          shape.panels.getStaticOr(minChains));
    // No panel is computed twice if the groups come out even.
    if (count > 2 && !(shape.panels % count).is(0) &&
        (shape.panels % (count - 1)).is(0))
      --count;
    SmallVector<Index> sizes = shape.batch;
    sizes.push_back(ceilDiv(shape.panels, count));
    bool isEven = (shape.panels % count).is(0);
    emitTasks(sizes, rows * count * vectors, [&](ArrayRef<Index> task) {
      Tile tile;
      tile.end = shape.getSplitSize();
      tile.batch = to_vector(task.drop_back());
      for (int64_t row = 0; row < rows; ++row)
        tile.rows.push_back(row);
      for (int64_t i = 0; i < count; ++i) {
        Index panel = task.back() * count + i;
        tile.panels.push_back(isEven || i == 0 ? panel
                                               : min(panel, shape.panels - 1));
      }
      finish(tile, emitRegisterTile(b, shape, tile), rows);
    });
  }

  /// How much of the outermost summed loop to add at a time, so that the
  /// weights of one part stay in L2 while the rows of a block meet them.
  Index choosePart() {
    Index size = shape.getSplitSize();
    int64_t bytes = getPanelBytes().getStaticOr(0);
    if (bytes <= target.l2Bytes / 2 ||
        shape.rows.getStaticOr(tileRows + 1) <= tileRows)
      return size;
    int64_t terms = (product(shape.window) * shape.depth).getStatic();
    Index part =
        ceilDiv(size, std::max(llvm::divideCeil(bytes, target.l2Bytes / 4),
                               llvm::divideCeil(terms, longestSerialSum)));
    return shape.getSplitLoop() < shape.window.size() ? part
                                                      : roundUp(part, 16);
  }

  /// The most tiles that one panel meets before the next. A block of the left
  /// operand stays in L2 while the panels stream past; when all panels fit
  /// there too, small blocks also keep the result's rows in cache.
  int64_t chooseBlockTiles(bool isSplit) {
    constexpr int64_t few = 8, enough = 16, shortSum = 48;
    // Short sums wait for their stores, which are fastest along few rows.
    if ((product(shape.window) * shape.depth).getStaticOr(INT_MAX) <= shortSum)
      return 2;
    Index allPanels = getPanelBytes() * shape.panels;
    if (allPanels.getStaticOr(target.l2Bytes) <= target.l2Bytes / 2)
      return few;
    int64_t rowBytes = std::max<int64_t>(shape.depth.getStaticOr(256), 1) *
                       getStorageBytes(shape.lhs.elementType);
    return isSplit
               ? 2 * enough
               : std::max(target.l2Bytes / 2 / (rowBytes * tileRows), enough);
  }

  /// Emits `body(first row, rows of the tile, how many of them exist)` for the
  /// tiles of a block.
  void forEachTile(Index begin, Index end,
                   function_ref<void(Index, int64_t, Index)> body) {
    Index rest = shape.rows % tileRows, last = shape.rows - rest;
    if (shape.rows.getStaticOr(tileRows) >= tileRows)
      emitFor(b, begin, rest.is(0) ? end : min(end, last), tileRows,
              [&](Index first) { body(first, tileRows, tileRows); });
    if (rest.is(0))
      return;
    // At run time, take the smallest of three tiles that holds the last rows.
    int64_t step = llvm::divideCeil(tileRows, 3);
    std::function<void(int64_t)> choose = [&](int64_t rows) {
      if (rows >= tileRows - 1)
        return body(last, tileRows - 1, rest);
      emitIf(
          b, isLess(b, rest, rows + 1), [&] { body(last, rows, rest); },
          [&] { choose(rows + step); });
    };
    emitIf(b, isLess(b, last, end), [&] {
      rest.isStatic() ? body(last, rest.getStatic(), rest) : choose(step);
    });
  }

  void emitBlocks() {
    Index size = shape.getSplitSize(), part = choosePart();
    bool isSplit = !part.isSame(size);
    int64_t mostTiles = chooseBlockTiles(isSplit),
            tileSums = tileRows * vectors;
    Index rowTiles = ceilDiv(shape.rows, tileRows);
    Index blockTiles =
        max(ceilDiv(rowTiles, max(ceilDiv(rowTiles, mostTiles), 1)), 1);
    Index blockRows = blockTiles * tileRows,
          blocks = ceilDiv(shape.rows, blockRows);
    SmallVector<Index> sizes = shape.batch;
    sizes.append({blocks, shape.panels});

    // Between parts, a block's sums wait on the stack, after the tail's.
    int64_t capacity = tileSums * (isSplit ? 1 + mostTiles : 1);
    emitTasks(sizes, capacity, [&](ArrayRef<Index> task) {
      Index begin = task[task.size() - 2] * blockRows;
      Index end =
          blocks.is(1) ? shape.rows : min(begin + blockRows, shape.rows);
      auto emitPart = [&](Index from) {
        forEachTile(
            begin, end, [&](Index first, int64_t count, Index existing) {
              Tile tile;
              tile.batch = to_vector(task.drop_back(2));
              tile.panels = {task.back()};
              for (int64_t i = 0; i < count; ++i)
                tile.rows.push_back(first + min(i, existing - 1));
              tile.begin = from;
              tile.end = isSplit ? min(from + part, size) : size;
              Index number = (first - begin) / tileRows;
              planPrefetch(tile, number, blockTiles);
              if (!isSplit && existing.isStatic())
                prefetchTail(tile);
              if (isSplit)
                addPart(tile, existing,
                        spill + (number + 1) * tileSums * shape.lanes);
              else
                finish(tile, emitRegisterTile(b, shape, tile), existing);
            });
      };
      isSplit ? emitFor(b, 0, size, part.getStatic(), emitPart) : emitPart(0);
    });
  }

  /// Adds one part to the sums that wait at `saved`.
  void addPart(Tile tile, Index rows, const Pointer &saved) {
    Value zero = emitNumber(b, Width(shape.lanes).of(op.getSumType()), 0);
    size_t count = tile.rows.size() * vectors;
    emitIf(b, isEqual(b, tile.begin, 0),
           [&] { save(Values(count, zero), saved); });
    tile.isPart = true;
    Values sums = emitRegisterTile(b, shape, tile);
    for (auto [i, sum] : llvm::enumerate(sums))
      sum = emitAdd(b, (saved + i * shape.lanes).load(b, shape.lanes), sum);
    emitIf(
        b, isLess(b, tile.end, shape.getSplitSize()),
        [&] { save(sums, saved); }, [&] { finish(tile, sums, rows); });
  }

  void save(const Values &sums, const Pointer &to) {
    for (auto [i, sum] : llvm::enumerate(sums))
      (to + i * shape.lanes).store(b, sum, shape.lanes);
  }

  /// Has each tile of a block fetch its share of the weights that come next.
  void planPrefetch(Tile &tile, Index number, Index tiles) {
    Index total = getPanelBytes() * shape.panels * product(shape.batch);
    // A recurrent step's weights stay in L2 if they fit.
    int64_t cached = target.l2Bytes / (op.getBackwards() ? 2 : 8);
    if (!target.hasPrefetch || !op.getPanel() || total.getStaticOr(0) <= cached)
      return;
    Index panel = tile.panels[0];
    if (op.getBackwards())
      panel = select(b, op.getBackwards(), panel - 2, panel);
    int64_t perStep = shape.sums * shape.panel * shape.group;
    Index unitSteps = shape.panelElements / perStep / shape.getSplitSize();
    Index first = tile.begin * unitSteps, end = tile.end * unitSteps;
    tile.prefetchStep = ceilDiv(perStep, tiles);
    tile.prefetch = (Pointer::at(b, shape.rhs, tile.batch) +
                     (panel * shape.panelElements + end * perStep +
                      (number * (end - first) - first) * tile.prefetchStep))
                        .rebase(b);
  }

  /// While the sums form, fetches what the tail reads anew for each row: a
  /// residual, or the input's share of a recurrent step.
  void prefetchTail(const Tile &tile) {
    for (const Access &access :
         ArrayRef(tail.accesses).drop_back(op.getOutputs().size())) {
      auto rowStrides =
          ArrayRef(access.strides).drop_back().take_back(shape.rowSizes.size());
      if (!target.hasPrefetch || !access.strides.back().is(1) ||
          llvm::all_of(rowStrides,
                       [](const Monomial &step) { return step.is(0); }))
        continue;
      int64_t line = cacheLineBytes / getStorageBytes(access.elementType);
      for (Index row : tile.rows) {
        Pointer first = Pointer::at(b, access, locate(tile, row, 0)).rebase(b);
        for (int64_t column = 0; column < shape.panel; column += line)
          (first + column).prefetch(b, /*level=*/1);
      }
    }
  }

  /// The position in the result's loops of a row, and a column of the tile.
  SmallVector<Index> locate(const Tile &tile, Index row, Index column) {
    SmallVector<Index> position = tile.batch;
    llvm::append_range(position, shape.locateRow(row, tail.accesses));
    position.push_back(tile.panels[0] * shape.panel + column);
    return position;
  }

  /// Runs the tail on the `rows` of a tile that exist.
  void finish(const Tile &tile, const Values &sums, Index rows) {
    constexpr int64_t shortTail = 8;
    int64_t span = tile.panels.size() * shape.panel;
    Index left = shape.columns - tile.panels[0] * shape.panel;
    Index rest = shape.columns % span;
    auto emit = [&](Index columns) {
      if (rows.isStatic() && columns.isStatic() &&
          tailInstructions <= shortTail)
        finishInRegisters(tile, sums, columns.getStatic());
      else
        finishInLoop(tile, sums, rows, columns);
    };
    if (rest.is(0))
      return emit(span);
    emitIf(b, isLess(b, left, span), [&] { emit(rest); }, [&] { emit(span); });
  }

  /// Finishes the vector at `column`, counted from the tile's first.
  void finishVector(const Tile &tile, Index row, Index rowInTile, Index column,
                    Width width, function_ref<Value(Index)> getSum) {
    Index first =
        (rowInTile * tile.panels.size() + column / shape.panel) * vectors +
        column % shape.panel / shape.lanes;
    Values sums;
    for (int64_t sum = 0; sum < shape.sums; ++sum)
      sums.push_back(getSum(first + sum * shape.panel / shape.lanes));
    tail.emit(locate(tile, row, column), sums, width);
  }

  void finishInRegisters(const Tile &tile, const Values &sums,
                         int64_t columns) {
    for (auto [i, row] : llvm::enumerate(tile.rows))
      for (int64_t column = 0; column < columns; column += shape.lanes)
        finishVector(tile, row, i, column, {shape.lanes, columns - column},
                     [&](Index j) { return sums[j.getStatic()]; });
  }

  /// A long tail, or a partial tile, goes through the stack, so that its code
  /// appears once and has all the registers.
  void finishInLoop(const Tile &tile, const Values &sums, Index rows,
                    Index columns) {
    save(sums, spill);
    emitFor(b, 0, rows, 1, [&](Index i) {
      forEachVector(b, 0, columns, shape.lanes, [&](Index column, Width width) {
        finishVector(tile, tile.rows[0] + i, i, column, width, [&](Index j) {
          return (spill + j * shape.lanes).load(b, shape.lanes);
        });
      });
    });
  }

  ImplicitLocOpBuilder &b;
  const Target &target;
  ContractOp op;
  ContractShape shape;
  Tail tail;
  int64_t vectors, tileRows, tailInstructions;
  Pointer spill;
};
} // namespace

void emitContract(ImplicitLocOpBuilder &b, const Target &target,
                  ContractOp op) {
  ContractEmitter(b, target, op).run();
}

} // namespace mlir::nn::kernel
