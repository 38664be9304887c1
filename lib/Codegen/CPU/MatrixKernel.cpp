// Contractions on AMX. Its eight registers hold up to 16 rows of 64 bytes:
//
//          | 6 | 7 |     6, 7   two vectors of columns, for 16 steps
//      ----+---+---+
//        4 | 0 | 1 |     4, 5   two runs of rows, for those steps
//        5 | 2 | 3 |     0-3    the sums
//
// A step of packed weights is already one row of such a register. A run of rows
// is loaded with one stride, so it lies within a line of an image.

#include "Kernels.h"
#include "PassDetail.h"
#include "RegisterTile.h"

namespace mlir::nn::kernel {

constexpr int64_t kMatrixRows = 16, kMatrixRowBytes = 64, kStepBytes = 4;

int64_t getMatrixDepthBytes(CpuAttr cpu, ContractOp op) {
  Type element = op.getLhs().getType().getElementType();
  Extent bytes = op.getKnownSizes().back() * getStorageBytes(element);
  if (!cpu.getMatrixUnit() || op.getPadded() || op.getBlocks() ||
      !bytes.isStatic() || !(element.isInteger(8) || element.isBF16()) ||
      op.getGroup() * getStorageBytes(element) != kStepBytes)
    return 0;
  int64_t chunk = kMatrixRowBytes;
  while (chunk > 0 && bytes.getStatic() % chunk != 0)
    chunk -= kStepBytes;
  return chunk;
}

namespace {
class MatrixEmitter {
public:
  MatrixEmitter(Kit &b, const ContractShape &shape, const Tail &tail)
      : b(b), shape(shape), tail(tail), op(shape.op),
        depthBytes(getMatrixDepthBytes(shape.cpu, op)),
        elementBytes(getStorageBytes(shape.lhs.elementType)),
        width(shape.sums * shape.panel) {
    findLine();
    // Runs of equal length leave no short one at the end of a line.
    run = line.isStatic()
              ? ceilDiv(line, max(ceilDiv(line, kMatrixRows), 1)).getStatic()
              : kMatrixRows;
  }

  /// Whether a line fills enough of a register.
  Value hasRows() {
    constexpr int64_t fewest = 4;
    return b.isLess(std::max(run, fewest) - 1, line);
  }

  void emit(int64_t blockRows) {
    runsPerLine = ceilDiv(line, run);
    runs = lines * runsPerLine;
    int64_t blockRuns = 2 * std::max<int64_t>(blockRows / (2 * run), 1);
    Shape sizes = shape.batch;
    sizes.append({ceilDiv(runs, blockRuns), shape.panels});
    Extent cycles =
        product(shape.batch) * shape.panels * runs *
        (shape.panelElements * elementBytes / kMatrixRowBytes + run * width);
    auto emitRange = [&](Extent begin, Extent end) {
      sums = Pointer::allocate(b, op.getSumType(), 2 * run * width);
      configure();
      b.emitFor(begin, end, 1, [&](Extent number) {
        Shape task = delinearize(number, sizes);
        Extent panel = task.pop_back_val(),
               first = task.pop_back_val() * blockRuns;
        b.emitFor(first, min(first + blockRuns, runs), 2,
                  [&](Extent pair) { emitPair(task, panel, pair); });
      });
      call("tilerelease", {});
    };
    Extent count = product(sizes);
    count.getStaticOr(2) < 2 ? emitRange(0, count)
                             : emitParallel(b, count, cycles, emitRange);
  }

private:
  /// Finds the innermost rows that lie one stride apart.
  void findLine() {
    std::optional<unsigned> inner;
    bool isEven = true;
    for (unsigned loop = op.getColumnLoop(); loop-- > op.getBatchRank();) {
      auto getSize = [&](unsigned i) {
        return shape.rowSizes[i - op.getBatchRank()];
      };
      if (getSize(loop).is(1))
        continue;
      if (!inner)
        stride = shape.lhs.strides[loop];
      else
        isEven =
            isEven && areContiguous(shape.lhs, loop, *inner, getSize(*inner));
      Extent &count = isEven ? line : lines;
      count = count * getSize(loop);
      inner = loop;
    }
  }

  void call(StringRef name, ValueRange operands) {
    LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.x86." + name),
                                  operands);
  }

  Value number(int64_t tile) { return b.constant(b.getI8Type(), tile); }

  Value getAddress(const Pointer &pointer) {
    return UnrealizedConversionCastOp::create(
               b, LLVM::LLVMPointerType::get(b.getContext()),
               pointer.rebase(b).buffer)
        .getResult(0);
  }

  /// Loads or stores a register whose rows lie `step` elements apart.
  void move(StringRef name, int64_t tile, const Pointer &first, Extent step) {
    Value bytes =
        b.index(step * getStorageBytes(first.element)).to(b.getI64Type());
    Value address = getAddress(first);
    call(name, {number(tile), address, bytes});
  }

  void configure() {
    constexpr int64_t bytesAt = 16, rowsAt = 48;
    std::array<int8_t, 64> config = {/*palette=*/1};
    for (int tile = 0; tile < 8; ++tile) {
      bool isLhs = tile == 4 || tile == 5;
      config[bytesAt + 2 * tile] =
          static_cast<int8_t>(isLhs ? depthBytes : kMatrixRowBytes);
      config[rowsAt + tile] =
          static_cast<int8_t>(tile < 6 ? run : depthBytes / kStepBytes);
    }
    Pointer memory = Pointer::allocate(b, b.getI8Type(), config.size());
    Width all(config.size());
    memory.store(
        b,
        arith::ConstantOp::create(
            b, DenseElementsAttr::get(all.of(b.getI8Type()), ArrayRef(config))),
        all);
    call("ldtilecfg", getAddress(memory));
  }

  /// The first row of a run. The last of a line overlaps the one before.
  Extent getFirstRow(Extent index) {
    return index / runsPerLine * line +
           min(index % runsPerLine * run, line - run);
  }

  Shape locate(const Shape &batch, Extent row, ArrayRef<Access> accesses) {
    Shape position = batch;
    llvm::append_range(position, shape.locateRow(row, accesses));
    return position;
  }

  /// Two runs by one panel. Past the last run, that one is repeated.
  void emitPair(const Shape &batch, Extent panel, Extent firstRun) {
    SmallVector<Pointer, 2> rows;
    for (int64_t i : {0, 1})
      rows.push_back(
          Pointer::at(shape.lhs,
                      locate(batch, getFirstRow(min(firstRun + i, runs - 1)),
                             shape.lhs))
              .rebase(b));
    Pointer weights =
        Pointer::at(shape.rhs, batch) + panel * shape.panelElements;
    for (int64_t vector = 0; vector < shape.getVectors(); vector += 2)
      emitSums(rows, weights, vector,
               std::min<int64_t>(shape.getVectors() - vector, 2));
    b.emitFor(firstRun, min(firstRun + 2, runs), 1, [&](Extent index) {
      finish(batch, panel, index, sums + (index - firstRun) * (run * width));
    });
  }

  void emitSums(ArrayRef<Pointer> rows, const Pointer &weights, int64_t vector,
                int64_t count) {
    auto forEachSum = [&](function_ref<void(int64_t, int64_t)> body) {
      for (int64_t i : {0, 1})
        for (int64_t j = 0; j < count; ++j)
          body(i, j);
    };
    forEachSum(
        [&](int64_t i, int64_t j) { call("tilezero", number(2 * i + j)); });
    b.emitFor(0, product(shape.window), 1, [&](Extent tap) {
      Extent distance = shape.lhs.distance(delinearize(tap, shape.window),
                                           op.getColumnLoop() + 1);
      b.emitFor(0, shape.depth, depthBytes / elementBytes, [&](Extent k) {
        Pointer step = weights + (tap * shape.depth + k) * width;
        forEachSum([&](int64_t i, int64_t j) {
          if (j == 0)
            move("tileloadd64", 4 + i, rows[i] + (distance + k), stride);
          if (i == 0)
            move("tileloadd64", 6 + j,
                 step + (vector + j) * shape.lanes * shape.group,
                 shape.stepElements);
          call(elementBytes == 1 ? "tdpbusd" : "tdpbf16ps",
               {number(2 * i + j), number(4 + i), number(6 + j)});
        });
      });
    });
    forEachSum([&](int64_t i, int64_t j) {
      move("tilestored64", 2 * i + j,
           sums + (i * run * width + (vector + j) * shape.lanes), width);
    });
  }

  /// Runs the tail on those rows of a run that the one before did not have.
  void finish(const Shape &batch, Extent panel, Extent index,
              const Pointer &saved) {
    Extent first = getFirstRow(index), start = panel * shape.panel;
    auto emitRows = [&](Extent columns) {
      Extent repeated = max(index % runsPerLine * run - (line - run), 0);
      b.emitFor(repeated, run, 1, [&](Extent row) {
        Shape position = locate(batch, first + row, tail.accesses);
        position.push_back(0);
        forEachVector(
            b, 0, columns, tail.chooseLanes(shape.lanes, columns),
            [&](Extent column, Width lanes) {
              Values values;
              for (int64_t sum = 0; sum < shape.sums; ++sum)
                values.push_back(
                    (saved + (row * width + sum * shape.panel + column))
                        .load(b, lanes.lanes));
              position.back() = start + column;
              tail.emit(position, values, lanes);
            });
      });
    };
    Extent rest = shape.columns % shape.panel;
    if (rest.is(0))
      return emitRows(shape.panel);
    b.emitIf(
        b.isLess(shape.columns - start, shape.panel), [&] { emitRows(rest); },
        [&] { emitRows(shape.panel); });
  }

  Kit &b;
  const ContractShape &shape;
  const Tail &tail;
  ContractOp op;
  int64_t depthBytes, elementBytes;
  /// The sums of one row of a panel.
  int64_t width;
  /// All rows are `lines` of `line` rows, which lie `stride` elements apart.
  Extent lines = 1, line = 1, stride = 0;
  /// The rows of a register.
  int64_t run;
  Extent runsPerLine, runs;
  Pointer sums;
};
} // namespace

void emitMatrixTiles(Kit &b, const ContractShape &shape, const Tail &tail,
                     int64_t blockRows, function_ref<void()> otherwise) {
  MatrixEmitter emitter(b, shape, tail);
  b.emitIf(emitter.hasRows(), [&] { emitter.emit(blockRows); }, otherwise);
}

} // namespace mlir::nn::kernel
