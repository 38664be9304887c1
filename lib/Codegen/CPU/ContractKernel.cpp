// The loops around the register tile: blocking for cache, remainders, and the
// tail.

#include "PassDetail.h"
#include "RegisterTile.h"

namespace mlir::nn::kernel {

// Enough independent sums to hide the latency of two multiply-add units.
constexpr int64_t minChains = 8;

namespace {
class ContractEmitter {
public:
  ContractEmitter(ImplicitLocOpBuilder &b, const Target &target, ContractOp op)
      : b(b), target(target), op(op), shape(b, target, op), tail(b, op),
        vectors(shape.getVectors()),
        tileRows(std::clamp<int64_t>(
            target.tileRows * target.tileVectors / vectors, 1, 8)),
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

  /// Emits the tasks, each a position in `sizes`.
  void emitTasks(ArrayRef<Index> sizes,
                 function_ref<void(ArrayRef<Index>)> body) {
    emitParallel(
        b, product(sizes), estimateCycles(), [&](Index begin, Index end) {
          int64_t capacity =
              std::max(tileRows * vectors, 2 * minChains + vectors);
          spill = {memref::AllocaOp::create(
                       b,
                       MemRefType::get(capacity * shape.lanes, op.getSumType()),
                       b.getI64IntegerAttr(cacheLineBytes)),
                   op.getSumType(), 0};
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
    emitTasks(sizes, [&](ArrayRef<Index> task) {
      Tile tile;
      tile.batch = to_vector(task.drop_back());
      for (int64_t row = 0; row < rows; ++row)
        tile.rows.push_back(row);
      for (int64_t i = 0; i < count; ++i) {
        Index panel = task.back() * count + i;
        tile.panels.push_back(isEven || i == 0 ? panel
                                               : min(panel, shape.panels - 1));
      }
      emitTile(tile, rows);
    });
  }

  /// The rows that one panel meets before the next. A block of the left operand
  /// stays in L2 while the panels stream past; when all panels fit there too,
  /// small blocks also keep the result's rows in cache.
  Index chooseBlockRows() {
    Index rowBytes =
        max(shape.depth * getStorageBytes(shape.lhs.elementType), 1);
    Index allPanels = getPanelBytes() * shape.panels;
    int64_t tiles = 8;
    if (allPanels.getStaticOr(target.l2Bytes) > target.l2Bytes / 4)
      tiles = std::max<int64_t>(
          target.l2Bytes / 2 / (rowBytes.getStaticOr(1024) * tileRows), 16);
    Index rowTiles = ceilDiv(shape.rows, tileRows);
    Index blocks = max(ceilDiv(rowTiles, tiles), 1);
    return max(ceilDiv(rowTiles, blocks), 1) * tileRows;
  }

  void emitBlocks() {
    Index blockRows = chooseBlockRows();
    SmallVector<Index> sizes = shape.batch;
    sizes.append({ceilDiv(shape.rows, blockRows), shape.panels});
    bool isOneBlock = sizes[sizes.size() - 2].is(1);
    emitTasks(sizes, [&](ArrayRef<Index> task) {
      Index begin = task[task.size() - 2] * blockRows;
      Index end = isOneBlock ? shape.rows : min(begin + blockRows, shape.rows);
      Index rest = shape.rows % tileRows;
      Index whole = rest.is(0) ? end : min(end, shape.rows - rest);

      auto emitRows = [&](Index first, int64_t count, Index existing) {
        Tile tile;
        tile.batch = to_vector(task.drop_back(2));
        tile.panels = {task.back()};
        for (int64_t i = 0; i < count; ++i)
          tile.rows.push_back(first + min(i, existing - 1));
        planPrefetch(tile, (first - begin) / tileRows,
                     ceilDiv(blockRows, tileRows));
        emitTile(tile, existing);
      };
      if (shape.rows.getStaticOr(tileRows) >= tileRows)
        emitFor(b, begin, whole, tileRows,
                [&](Index first) { emitRows(first, tileRows, tileRows); });
      if (rest.is(0))
        return;
      emitIf(b, isLess(b, whole, end), [&] {
        Index first = shape.rows - rest;
        if (rest.isStatic())
          return emitRows(first, rest.getStatic(), rest);
        // The smallest of three tiles that holds the remaining rows.
        int64_t small = llvm::divideCeil(tileRows, 3);
        int64_t medium = std::min(2 * small, tileRows - 1);
        emitIf(
            b, isLess(b, rest, small + 1),
            [&] { emitRows(first, small, rest); },
            [&] {
              if (medium == tileRows - 1)
                return emitRows(first, medium, rest);
              emitIf(
                  b, isLess(b, rest, medium + 1),
                  [&] { emitRows(first, medium, rest); },
                  [&] { emitRows(first, tileRows - 1, rest); });
            });
      });
    });
  }

  /// Has each tile of a block fetch its share of the next panel.
  void planPrefetch(Tile &tile, Index number, Index tiles) {
    Index total = getPanelBytes() * shape.panels * product(shape.batch);
    if (!target.hasPrefetch || !op.getPanel() || op.getBackwards() ||
        total.getStaticOr(0) <= target.l2Bytes / 8)
      return;
    int64_t perStep = shape.sums * shape.panel * shape.group;
    tile.prefetchStep = ceilDiv(perStep, tiles);
    Index steps = shape.panelElements / perStep;
    tile.prefetch = (Pointer::at(b, shape.rhs, tile.batch) +
                     ((tile.panels[0] + 1) * shape.panelElements +
                      number * steps * tile.prefetchStep))
                        .rebase(b);
  }

  void emitTile(const Tile &tile, Index rows) {
    constexpr int64_t shortTail = 8;
    Values sums = emitRegisterTile(b, shape, tile);
    int64_t span = tile.panels.size() * shape.panel;
    Index left = shape.columns - tile.panels[0] * shape.panel;
    Index rest = shape.columns % span;
    auto finish = [&](Index columns) {
      if (rows.isStatic() && columns.isStatic() &&
          tailInstructions <= shortTail)
        finishInRegisters(tile, sums, columns.getStatic());
      else
        finishInLoop(tile, sums, rows, columns);
    };
    if (rest.is(0))
      return finish(span);
    emitIf(
        b, isLess(b, left, span), [&] { finish(rest); }, [&] { finish(span); });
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
    SmallVector<Index> position = tile.batch;
    llvm::append_range(position, shape.locateRow(row, tail.accesses));
    position.push_back(tile.panels[0] * shape.panel + column);
    tail.emit(position, sums, width);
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
    for (auto [i, sum] : llvm::enumerate(sums))
      (spill + i * shape.lanes).store(b, sum, shape.lanes);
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
