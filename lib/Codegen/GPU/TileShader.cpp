// A workgroup stages tiles of both operands in its memory, and keeps the sums
// in registers: each invocation its own, or each subgroup some cooperative
// matrices. The next tiles are fetched while these are multiplied.

#include "MatrixProduct.h"

namespace mlir::nn::kernel {

namespace {
class TileEmitter {
public:
  TileEmitter(MatrixProduct &product, WorkgroupTileAttr tile)
      : p(product), shader(p.shader), b(p.b), tile(tile),
        matrix(tile.getMatrix()),
        operand(matrix ? matrix.getOperand() : p.sumType),
        stagedType(VectorType::get(kLanes, operand)),
        quads(tile.getDepth() / kLanes), vectors(tile.getWidth() / kLanes),
        // Rows of matrices start 16 bytes apart in the banks.
        padding(matrix ? 16 / getBytes(stagedType) : 0) {}

  Extent run(StringRef variant) {
    Shape grid = {p.batches, ceilDiv(p.rows, tile.getHeight()),
                  ceilDiv(p.columns, tile.getWidth())};
    split = p.split(product(grid), tile.getHeight() * tile.getWidth(),
                    tile.getFill(), tile.getDepth());
    grid.insert(grid.begin(), split.parts);
    auto emitGroup = [&](Extent group, Extent invocation) {
      Shape at = delinearize(group, grid);
      part = at[0];
      batch = at[1];
      top = at[2] * tile.getHeight();
      left = at[3] * tile.getWidth();
      thread = invocation;
      Extent member = thread / (matrix ? matrix.getSubgroup() : 1);
      x = member % tile.getAcross();
      y = member / tile.getAcross();
      lhsTile = shader.allocateShared(stagedType,
                                      tile.getHeight() * (quads + padding));
      rhsTile = shader.allocateShared(stagedType, tile.getDepth() * p.sums *
                                                      (vectors + padding));
      matrix ? finishMatrices(addAll()) : finishVectors(addAll());
    };
    shader.launch(variant, product(grid), tile.getInvocations(), emitGroup,
                  matrix);
    return split.parts;
  }

private:
  static constexpr int64_t kLanes = GpuAttr::kLanes;

  /// Both tiles are staged as vectors of four: [row, depth / 4], and [depth,
  /// sum, column / 4]. `body` takes a line of those, a vector of it, and
  /// whether that is the invocation's own, or a repeat of the last.
  void forEachSlot(int64_t lines, int64_t length,
                   function_ref<void(Extent, Extent, Value)> body) {
    int64_t count = lines * length, threads = tile.getInvocations();
    for (int64_t first = 0; first < count; first += threads) {
      bool isFull = first + threads <= count;
      Extent slot = isFull ? thread + first : min(thread + first, count - 1);
      body(slot / length, slot % length,
           b.isLess(isFull ? 0 : thread + first, count));
    }
  }

  Values fetch(Extent first) {
    Values fetched;
    forEachSlot(tile.getHeight(), quads, [&](Extent row, Extent quad, Value) {
      fetched.push_back(
          p.readLhs(p.getRowPosition(batch, min(top + row, p.rows - 1)),
                    first + quad * kLanes, operand));
    });
    forEachSlot(tile.getDepth() * p.sums, vectors,
                [&](Extent line, Extent i, Value) {
                  fetched.append(p.readRhs(batch, left + i * kLanes,
                                           first + line / p.sums, line % p.sums,
                                           operand));
                });
    return fetched;
  }

  void stage(const Values &fetched) {
    const Value *next = fetched.begin();
    auto store = [&](Value memory, int64_t lines, int64_t length) {
      forEachSlot(lines, length, [&](Extent line, Extent i, Value isOwn) {
        b.emitIf(isOwn, [&] {
          shader.storeShared(*next, memory, line * (length + padding) + i);
        });
        ++next;
      });
    };
    store(lhsTile, tile.getHeight(), quads);
    store(rhsTile, tile.getDepth() * p.sums, vectors);
  }

  /// Gives the sums, in the order [row, column, sum].
  Values addAll() {
    Value zero = b.constant(matrix ? p.sumType : p.vectorType, 0);
    if (matrix)
      zero = gpu::SubgroupMmaConstantMatrixOp::create(b, getSumsType(), zero);
    Values zeros(tile.getRows() * tile.getColumns() * p.sums, zero);
    Extent start = part * split.span;
    bool isOneStep = split.span.getStaticOr(INT32_MAX) <= tile.getDepth();
    stage(fetch(start));
    auto step = [&](Extent done, const Values &totals) {
      gpu::BarrierOp::create(b);
      Values fetched =
          isOneStep ? Values() : fetch(start + done + tile.getDepth());
      Values next = matrix ? multiplyMatrices(totals) : multiplyVectors(totals);
      if (!isOneStep) {
        gpu::BarrierOp::create(b);
        stage(fetched);
      }
      return next;
    };
    if (!matrix)
      return p.emitPart(split, 0, tile.getDepth(), zeros, step);
    // It always runs, since no select could choose among matrices afterwards.
    return b.emitFor(0, min(max(split.span, 1), max(p.depth, 1)),
                     tile.getDepth(), zeros, step);
  }

  /// An invocation's rows lie `down` apart, and its vectors `across`.
  Values multiplyVectors(const Values &initial) {
    int64_t perRow = tile.getColumns() * p.sums;
    return b.emitFor(0, quads, 1, initial, [&](Extent quad, Values totals) {
      Values lhs;
      for (int64_t i = 0; i < tile.getRows(); ++i)
        lhs.push_back(shader.loadShared(
            lhsTile, stagedType, (y + i * tile.getDown()) * quads + quad));
      for (int64_t lane = 0; lane < kLanes; ++lane)
        for (int64_t j = 0; j < perRow; ++j) {
          Value rhs = shader.loadShared(
              rhsTile, stagedType,
              ((quad * kLanes + lane) * p.sums + j % p.sums) * vectors +
                  j / p.sums * tile.getAcross() + x);
          for (int64_t i = 0; i < tile.getRows(); ++i) {
            Value &total = totals[i * perRow + j];
            total = p.multiplyAdd(p.getLane(lhs[i], lane), rhs, total);
          }
        }
      return totals;
    });
  }

  /// Loops keep the tail to one copy. Selects find their sums, since indexing
  /// an array would move those out of registers.
  void finishVectors(const Values &totals) {
    b.emitFor(0, tile.getRows() * tile.getColumns(), 1, [&](Extent unit) {
      Values own(totals.begin(), totals.begin() + p.sums);
      for (int64_t j = p.sums; j < static_cast<int64_t>(totals.size()); ++j)
        own[j % p.sums] = shader.choose(b.isEqual(unit, j / p.sums), totals[j],
                                        own[j % p.sums]);
      Extent row = top + y + unit / tile.getColumns() * tile.getDown();
      Extent column =
          left + (unit % tile.getColumns() * tile.getAcross() + x) * kLanes;
      b.emitFor(0, kLanes, 1, [&](Extent lane) {
        p.finish(split, part, batch, row, column + lane,
                 llvm::map_to_vector(
                     own, [&](Value v) { return p.getLane(v, lane); }));
      });
    });
  }

  gpu::MMAMatrixType getSumsType() {
    return gpu::MMAMatrixType::get({matrix.getRows(), matrix.getColumns()},
                                   p.sumType, "COp");
  }

  /// A subgroup's matrices lie next to each other.
  Extent getMatrixRow(Extent i) {
    return (y * tile.getRows() + i) * matrix.getRows();
  }
  Extent getMatrixColumn(Extent j) {
    return (x * tile.getColumns() + j) * matrix.getColumns();
  }

  Values multiplyMatrices(Values totals) {
    Type element =
        operand.isF16() ? operand : b.getIntegerType(8, /*isSigned=*/true);
    auto load = [&](Value memory, int64_t length, Extent line, Extent first,
                    ArrayRef<int64_t> shape, StringRef role) -> Value {
      int64_t stride = length + padding;
      return gpu::SubgroupMmaLoadMatrixOp::create(
          b, gpu::MMAMatrixType::get(shape, element, role), memory,
          (line * stride + first / kLanes).get(b), b.getIndexAttr(stride),
          UnitAttr());
    };
    for (int64_t k = 0; k < tile.getDepth(); k += matrix.getDepth()) {
      Values lhs;
      for (int64_t i = 0; i < tile.getRows(); ++i)
        lhs.push_back(load(lhsTile, quads, getMatrixRow(i), k,
                           {matrix.getRows(), matrix.getDepth()}, "AOp"));
      for (int64_t j = 0; j < tile.getColumns(); ++j) {
        Value rhs = load(rhsTile, vectors, k, getMatrixColumn(j),
                         {matrix.getDepth(), matrix.getColumns()}, "BOp");
        for (int64_t i = 0; i < tile.getRows(); ++i) {
          Value &total = totals[i * tile.getColumns() + j];
          total = gpu::SubgroupMmaComputeOp::create(
              b, getSumsType(), lhs[i], rhs, total, UnitAttr(), UnitAttr());
        }
      }
    }
    return totals;
  }

  /// Only memory says which sum lies where, so each matrix passes through it.
  void finishMatrices(const Values &totals) {
    int64_t width = matrix.getColumns(), points = matrix.getRows() * width,
            size = matrix.getSubgroup();
    Value memory =
        shader.allocateShared(p.sumType, tile.getInvocations() / size * points);
    Extent own = thread / size * points;
    b.emitFor(0, totals.size(), 1, [&](Extent unit) {
      for (auto [i, total] : llvm::enumerate(totals))
        b.emitIf(b.isEqual(unit, i), [&, total = total] {
          gpu::SubgroupMmaStoreMatrixOp::create(
              b, total, memory, own.get(b), b.getIndexAttr(width), UnitAttr());
        });
      gpu::BarrierOp::create(b);
      b.emitFor(thread % size, points, size, [&](Extent i) {
        p.finish(split, part, batch,
                 top + getMatrixRow(unit / tile.getColumns()) + i / width,
                 left + getMatrixColumn(unit % tile.getColumns()) + i % width,
                 {shader.loadShared(memory, p.sumType, own + i)});
      });
      gpu::BarrierOp::create(b);
    });
  }

  MatrixProduct &p;
  ShaderBuilder &shader;
  Kit &b;
  WorkgroupTileAttr tile;
  MatrixAttr matrix;
  Type operand;
  VectorType stagedType;
  /// The vectors in a line of each tile, and those left free after it.
  int64_t quads, vectors, padding;
  Split split;
  /// Where the workgroup's tile is, and where the member is in it.
  Extent part, batch, top, left, thread, x, y;
  Value lhsTile, rhsTile;
};
} // namespace

Extent emitTiles(MatrixProduct &product, WorkgroupTileAttr tile,
                 StringRef variant) {
  return TileEmitter(product, tile).run(variant);
}

} // namespace mlir::nn::kernel
