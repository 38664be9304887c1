// The loops around the register tile, as `#nnk.register_tile` states them:
//
//   for each batch, block of rows and panel     one task
//     for each part of the summed loop          only with `part`
//       for each tile of the block
//         the register tile, and after the last part, the tail

#include "DotProducts.h"
#include "PassDetail.h"
#include "RegisterTile.h"

namespace mlir::nn::kernel {

namespace {
class ContractEmitter {
public:
  ContractEmitter(Kit &b, CpuAttr cpu, ContractOp op, RegisterTileAttr schedule)
      : b(b), op(op), schedule(schedule),
        shape(b, cpu, op, schedule.getPanel()), tail(b, op),
        vectors(shape.getVectors()), tileRows(schedule.getRows()),
        tailInstructions(estimateInstructions(op.getTail().front())) {}

  LogicalResult run() {
    if (failed(checkSchedule()))
      return failure();
    if (schedule.getMatrix())
      emitMatrixTiles(b, shape, tail, schedule.getBlock() * tileRows,
                      [&] { emitOnVectors(); });
    else
      emitOnVectors();
    return success();
  }

private:
  void emitOnVectors() {
    int64_t few = shape.rows.getStaticOr(1);
    if (schedule.getSpread() == 1 || few < 1 || few > tileRows)
      emitBlocks();
    else
      b.emitIf(
          b.isEqual(shape.rows, few), [&] { emitFewRows(few); },
          [&] { emitBlocks(); });
  }

  /// The taps in one step of the loop that is cut into parts.
  Extent getTapsPerStep() const {
    return shape.splitsDepth()
               ? 1
               : floorDiv(product(shape.window), shape.getSplitSize());
  }

  /// The floats that one part of a panel's blocks widens to.
  Extent getUnpackedSize() const {
    Extent taps = schedule.getPart() ? getTapsPerStep() * schedule.getPart()
                                     : product(shape.window);
    return taps * shape.depth * (shape.sums * shape.panel);
  }

  /// What the verifiers of the op and of the schedule cannot see alone.
  LogicalResult checkSchedule() {
    if (shape.panel % shape.lanes != 0 ||
        op.getPanel().value_or(shape.panel) != uint64_t(shape.panel))
      return op.emitOpError("needs a panel of whole vectors of ")
             << shape.lanes << ", as its weights are packed, but has "
             << schedule;
    if (!canMultiply(shape.cpu, op))
      return op.emitOpError("was packed in groups of ")
             << shape.group << ", for another processor";
    if (shape.splitsDepth() && schedule.getPart() % 4 != 0)
      return op.emitOpError(
                 "needs parts of the depth that are multiples of 4, but has ")
             << schedule;
    if (op.getBlocks() && shape.splitsDepth() && schedule.getPart() != 0)
      return op.emitOpError("cannot cut a block into parts");
    constexpr int64_t mostUnpacked = 1 << 16;
    if (schedule.getUnpack() &&
        (!op.getBlocks() || shape.group != 1 ||
         getUnpackedSize().getStaticOr(INT_MAX) > mostUnpacked))
      return op.emitOpError("can unpack only blocks that multiply floats, in "
                            "parts of up to 256 KB");
    if (schedule.getMatrix() && !getMatrixDepthBytes(shape.cpu, op))
      return op.emitOpError("cannot run on a matrix unit");
    if (schedule.getPrefetch() && !(op.getPanel() && shape.cpu.getPrefetches()))
      return op.emitOpError("can prefetch only packed weights, on a processor "
                            "that has the instruction");
    if (op.getPadded() &&
        !(shape.depth.isStatic() &&
          (shape.depth.is(1) || shape.lhs.strides.back().is(1))))
      return op.emitOpError(
          "is padded, so it needs a static depth along memory");
    return success();
  }

  Extent getPanelBytes() {
    return shape.panelElements * getStorageBytes(shape.rhs.elementType);
  }

  /// Bound by the multipliers, or with few rows by reading the weights.
  Extent estimateCycles() {
    Extent perRow = shape.getTerms() * vectors / (2 * shape.group) +
                    vectors * (2 + tailInstructions / (2 * shape.sums));
    Extent cycles = product(shape.batch) * shape.panels *
                    max(shape.rows * perRow, getPanelBytes() / 32);
    // A recurrent step finds the other threads awake, so less work pays. Each
    // keeps its own range, whose weights it has in cache.
    return op.getBackwards() ? min(cycles * 4, minBalancedCycles - 1) : cycles;
  }

  /// Emits the tasks, each a position in `sizes`, with room to spill `capacity`
  /// vectors.
  void emitGrid(ArrayRef<Extent> sizes, int64_t capacity,
                function_ref<void(ArrayRef<Extent>)> body) {
    auto emitRange = [&](Extent begin, Extent end) {
      spill = Pointer::allocate(b, op.getSumType(), capacity * shape.lanes);
      b.emitFor(begin, end, 1, [&](Extent task) {
        // Each thread reverses its own range, which is what its cache holds.
        if (op.getBackwards())
          task = b.select(op.getBackwards(), begin + end - 1 - task, task);
        body(delinearize(task, sizes));
      });
    };
    Extent count = product(sizes);
    count.getStaticOr(2) < 2
        ? emitRange(0, count)
        : emitParallel(b, count, estimateCycles(), emitRange);
  }

  /// All `rows` fit in one tile, which spans several panels.
  void emitFewRows(int64_t rows) {
    int64_t count = schedule.getSpread();
    Shape sizes = shape.batch;
    sizes.push_back(ceilDiv(shape.panels, count));
    bool isEven = (shape.panels % count).is(0);
    // Each of the tile's panels then goes on where that of the last task ended.
    // Memory serves a few long runs twice as fast as many short ones.
    bool isApart = op.getPanel() && !op.getBackwards();
    emitGrid(sizes, rows * (count + 1) * vectors, [&](ArrayRef<Extent> task) {
      Tile tile;
      tile.end = shape.getSplitSize();
      tile.batch = to_vector(task.drop_back());
      for (int64_t row = 0; row < rows; ++row)
        tile.rows.push_back(row);
      for (int64_t i = 0; i < count; ++i) {
        Extent panel =
            isApart ? task.back() + sizes.back() * i : task.back() * count + i;
        // Past the last panel, that one is repeated and its sums are dropped.
        tile.panels.push_back(isEven || i == 0 ? panel
                                               : min(panel, shape.panels - 1));
      }
      if (schedule.getPrefetch() && isApart)
        tile.lookahead = 1024;
      Values sums = emitRegisterTile(b, shape, tile);
      if (!isApart)
        return finish(tile, sums, rows);
      Pointer saved = spill + rows * vectors * shape.lanes;
      save(sums, saved);
      b.emitFor(0, count, 1, [&](Extent i) {
        tile.panels = {task.back() + sizes.back() * i};
        Values own;
        for (int64_t j = 0; j < rows * vectors; ++j)
          own.push_back(
              (saved + ((i + j / vectors * count) * vectors + j % vectors) *
                           shape.lanes)
                  .load(b, shape.lanes));
        b.emitIf(isEven ? b.isLess(0, 1)
                        : b.isLess(tile.panels[0], shape.panels),
                 [&] { finish(tile, own, rows); });
      });
    });
  }

  /// Emits `body(first row, rows of the tile, how many of them exist)` for the
  /// tiles of a block. Where that last number is dynamic, there are several
  /// bodies, and `join(first row, how many)` follows them all.
  void forEachTile(Extent begin, Extent end,
                   function_ref<void(Extent, int64_t, Extent)> body,
                   function_ref<void(Extent, Extent)> join) {
    Extent rest = shape.rows % tileRows, last = shape.rows - rest;
    if (shape.rows.getStaticOr(tileRows) >= tileRows)
      b.emitFor(begin, rest.is(0) ? end : min(end, last), tileRows,
                [&](Extent first) { body(first, tileRows, tileRows); });
    if (rest.is(0))
      return;
    // At run time, take the smallest of three tiles that holds the last rows.
    int64_t step = llvm::divideCeil(tileRows, 3);
    std::function<void(int64_t)> choose = [&](int64_t rows) {
      if (rows >= tileRows - 1)
        return body(last, tileRows - 1, rest);
      b.emitIf(
          b.isLess(rest, rows + 1), [&] { body(last, rows, rest); },
          [&] { choose(rows + step); });
    };
    b.emitIf(b.isLess(last, end), [&] {
      if (rest.isStatic())
        return body(last, rest.getStatic(), rest);
      choose(step);
      join(last, rest);
    });
  }

  void emitBlocks() {
    Extent size = shape.getSplitSize();
    int64_t part = schedule.getPart(), mostTiles = schedule.getBlock(),
            tileSums = tileRows * vectors;
    bool isSplit = part != 0;
    // Blocks come out as even as they can.
    Extent rowTiles = ceilDiv(shape.rows, tileRows);
    Extent blockTiles =
        max(ceilDiv(rowTiles, max(ceilDiv(rowTiles, mostTiles), 1)), 1);
    Extent blockRows = blockTiles * tileRows,
           blocks = ceilDiv(shape.rows, blockRows);
    Shape sizes = shape.batch;
    size_t blockLoop = schedule.getRowsFirst() ? 0 : sizes.size();
    sizes.insert(sizes.begin() + blockLoop, blocks);
    sizes.push_back(shape.panels);

    // Between parts, a block's sums wait on the stack, after the tail's.
    int64_t capacity = tileSums * (isSplit ? 1 + mostTiles : 1);
    emitGrid(sizes, capacity, [&](ArrayRef<Extent> task) {
      Extent begin = task[blockLoop] * blockRows;
      Shape batch(task.drop_back());
      batch.erase(batch.begin() + blockLoop);
      Extent end =
          blocks.is(1) ? shape.rows : min(begin + blockRows, shape.rows);
      auto emitPart = [&](Extent from) {
        Extent to = isSplit ? min(from + part, size) : size;
        std::optional<Pointer> unpacked;
        if (schedule.getUnpack())
          unpacked = unpack(batch, task.back(), from, to);
        Tile tile;
        tile.batch = batch;
        tile.panels = {task.back()};
        auto emitTile = [&](Extent first, int64_t count, Extent existing) {
          tile.rows.clear();
          tile.isRare = !existing.isStatic();
          // A row that does not exist repeats the last, which is safe to
          // read.
          for (int64_t i = 0; i < count; ++i)
            tile.rows.push_back(first + min(i, existing - 1));
          tile.begin = from;
          tile.end = to;
          tile.unpacked = unpacked;
          Extent number = (first - begin) / tileRows;
          planPrefetch(tile, number, blockTiles);
          if (!isSplit && existing.isStatic())
            prefetchTail(tile);
          if (isSplit)
            addPart(tile, existing,
                    spill + (number + 1) * tileSums * shape.lanes);
          else if (tile.isRare)
            save(emitRegisterTile(b, shape, tile), spill);
          else
            finish(tile, emitRegisterTile(b, shape, tile), existing);
        };
        forEachTile(begin, end, emitTile, [&](Extent first, Extent existing) {
          tile.rows = {first};
          if (!isSplit)
            finish(tile, {}, existing);
        });
      };
      isSplit ? b.emitFor(0, max(size, 1), part, emitPart) : emitPart(0);
    });
  }

  /// Widens one part of a panel, and returns where its tap 0 would be.
  Pointer unpack(ArrayRef<Extent> batch, Extent panel, Extent from, Extent to) {
    Pointer floats =
        Pointer::allocate(b, b.getF32Type(), getUnpackedSize().getStatic());
    Extent first = from * getTapsPerStep();
    Extent count = shape.splitsDepth() ? 1 : (to - from) * getTapsPerStep();
    emitUnpack(b, shape,
               Pointer::at(shape.rhs, batch) +
                   (panel * shape.panelElements + first * shape.stepElements),
               count, floats);
    return floats + first * shape.depth * (-shape.sums * shape.panel);
  }

  /// Adds one part to the sums that wait at `saved`.
  void addPart(Tile tile, Extent rows, const Pointer &saved) {
    Value zero = b.constant(Width(shape.lanes).of(op.getSumType()), 0);
    size_t count = tile.rows.size() * vectors;
    b.emitIf(b.isEqual(tile.begin, 0),
             [&] { save(Values(count, zero), saved); });
    tile.isPart = true;
    Values sums = emitRegisterTile(b, shape, tile);
    for (auto [i, sum] : llvm::enumerate(sums))
      sum = b.scalar((saved + i * shape.lanes).load(b, shape.lanes)) +
            b.scalar(sum);
    b.emitIf(
        b.isLess(tile.end, shape.getSplitSize()), [&] { save(sums, saved); },
        [&] { finish(tile, sums, rows); });
  }

  void save(const Values &sums, const Pointer &to) {
    for (auto [i, sum] : llvm::enumerate(sums))
      (to + i * shape.lanes).store(b, sum, shape.lanes);
  }

  /// Has each tile of a block fetch its share of the weights that come next.
  void planPrefetch(Tile &tile, Extent number, Extent tiles) {
    if (!schedule.getPrefetch())
      return;
    // The address is one panel, or one part, ahead of the tile's own. Going
    // backwards, the next panel lies two before that.
    Extent panel = tile.panels[0];
    if (op.getBackwards())
      panel = b.select(op.getBackwards(), panel - 2, panel);
    int64_t perStep = shape.stepElements;
    Extent unitSteps =
        floorDiv(shape.panelElements / perStep, shape.getSplitSize());
    Extent first = tile.begin * unitSteps, end = tile.end * unitSteps;
    tile.prefetchStep = ceilDiv(perStep, tiles);
    tile.prefetch = (Pointer::at(shape.rhs, tile.batch) +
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
      if (!shape.cpu.getPrefetches() || !access.strides.back().is(1) ||
          llvm::all_of(rowStrides, [](Extent step) { return step.is(0); }))
        continue;
      int64_t line = cacheLineBytes / getStorageBytes(access.elementType);
      for (Extent row : tile.rows) {
        Pointer first = Pointer::at(access, locate(tile, row, 0)).rebase(b);
        for (int64_t column = 0; column < shape.panel; column += line)
          (first + column).prefetch(b, /*level=*/1);
      }
    }
  }

  /// The position in the result's loops of a row, and a column of the tile.
  Shape locate(const Tile &tile, Extent row, Extent column) {
    Shape position = tile.batch;
    llvm::append_range(position, shape.locateRow(row, tail.accesses));
    position.push_back(tile.panels[0] * shape.panel + column);
    return position;
  }

  /// Runs the tail on the `rows` of a tile that exist. If that number is
  /// dynamic, the sums may be on the stack already.
  void finish(const Tile &tile, const Values &sums, Extent rows) {
    constexpr int64_t shortTail = 8;
    int64_t span = tile.panels.size() * shape.panel;
    // Only the last panel can be partial, and then `rest` columns exist.
    Extent left = shape.columns - tile.panels[0] * shape.panel;
    Extent rest = shape.columns % span;
    auto emit = [&](Extent columns) {
      if (rows.isStatic() && columns.isStatic() &&
          tailInstructions <= shortTail)
        finishInRegisters(tile, sums, columns.getStatic());
      else
        finishInLoop(tile, sums, rows, columns);
    };
    if (rest.is(0))
      return emit(span);
    b.emitIf(b.isLess(left, span), [&] { emit(rest); }, [&] { emit(span); });
  }

  /// Finishes the vector at `column`, counted from the tile's first.
  void finishVector(const Tile &tile, Extent row, Extent rowInTile,
                    Extent column, Width width,
                    function_ref<Value(Extent)> getSum) {
    Extent first =
        (rowInTile * tile.panels.size() + column / shape.panel) * vectors +
        column % shape.panel / shape.lanes;
    Values sums;
    for (int64_t sum = 0; sum < shape.sums; ++sum)
      sums.push_back(getSum(first + sum * shape.panel / shape.lanes));
    tail.emit(locate(tile, row, column), sums, width);
  }

  /// A short tail is copied for each vector, and takes the sums where they are.
  void finishInRegisters(const Tile &tile, const Values &sums,
                         int64_t columns) {
    for (auto [i, row] : llvm::enumerate(tile.rows))
      for (int64_t column = 0; column < columns; column += shape.lanes)
        finishVector(tile, row, i, column, {shape.lanes, columns - column},
                     [&](Extent j) { return sums[j.getStatic()]; });
  }

  /// Finishes the whole panel of a few rows at a time, from the stack.
  void finishTogether(const Tile &tile, int64_t rows) {
    int64_t count =
        std::clamp<int64_t>(tail.countTogether() / vectors, 1, rows);
    while (rows % count != 0)
      --count;
    b.emitFor(0, rows, count, [&](Extent first) {
      SmallVector<Shape> positions;
      Values sums;
      for (int64_t i = 0; i < count * vectors; ++i) {
        positions.push_back(locate(tile, tile.rows[0] + first + i / vectors,
                                   i % vectors * shape.lanes));
        sums.push_back(
            (spill + (first * vectors + i) * shape.lanes).load(b, shape.lanes));
      }
      tail.emitTogether(positions, sums);
    });
  }

  /// A long tail, or a partial tile, goes through the stack, so that its code
  /// appears once and has all the registers.
  void finishInLoop(const Tile &tile, const Values &sums, Extent rows,
                    Extent columns) {
    save(sums, spill);
    if (rows.isStatic() && columns.is(shape.panel) && tile.panels.size() == 1 &&
        tail.countTogether() > 1)
      return finishTogether(tile, rows.getStatic());
    int64_t lanes =
        tail.chooseLanes(shape.lanes, shape.sums == 1 ? columns : Extent());
    b.emitFor(0, rows, 1, [&](Extent i) {
      forEachVector(b, 0, columns, lanes, [&](Extent column, Width width) {
        finishVector(tile, tile.rows[0] + i, i, column, width, [&](Extent j) {
          return (spill + j * shape.lanes).load(b, lanes);
        });
      });
    });
  }

  Kit &b;
  ContractOp op;
  RegisterTileAttr schedule;
  ContractShape shape;
  Tail tail;
  int64_t vectors, tileRows, tailInstructions;
  Pointer spill;
};
} // namespace

LogicalResult emitContract(Kit &b, CpuAttr cpu, ContractOp op) {
  return ContractEmitter(b, cpu, op, getSchedule<RegisterTileAttr>(op)).run();
}

} // namespace mlir::nn::kernel
