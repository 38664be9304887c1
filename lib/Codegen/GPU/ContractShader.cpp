// A contraction as a matrix product: its row loops are one axis, and its window
// and depth loops another, so a convolution reads its image in place.
//
// With many rows, a workgroup stages tiles of both operands in its memory, and
// each invocation keeps some rows by four columns of every sum in registers.
// With few, the weights are read only once anyway, so a workgroup takes one row
// and splits the summed axis among its invocations.

#include "ShaderBuilder.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/Sums.h"

namespace mlir::nn::kernel {

constexpr int64_t lanes = 4;
constexpr int64_t fewRows = 4;

/// Whether aligned steps along `loop` give aligned runs of four elements.
static bool hasVectors(const Access &access, unsigned loop, Index size) {
  for (auto [other, stride] : llvm::enumerate(access.strides))
    if (other == loop ? !stride.is(1) : stride.coefficient % lanes != 0)
      return false;
  return access.offset.getStaticOr(1) % lanes == 0 &&
         size.getStaticOr(1) % lanes == 0;
}

namespace {
class ContractEmitter {
public:
  ContractEmitter(ShaderBuilder &shader, const Workgroup &workgroup,
                  ContractOp op)
      : shader(shader), b(shader.b), workgroup(workgroup), op(op),
        sizes(toIndices(b, op.getSizes())),
        symbols(toIndices(b, op.getSymbols())),
        lhs(Access::of(b, op.getLhs(), op.getLhsMap(), symbols)),
        rhs(Access::of(b, op.getRhs(), op.getRhsMap(), symbols)),
        batchSizes(ArrayRef(sizes).take_front(op.getBatchRank())),
        rowSizes(ArrayRef(sizes).slice(op.getBatchRank(), op.getRowRank())),
        summedSizes(ArrayRef(sizes).drop_front(op.getColumnLoop() + 1)),
        batches(product(batchSizes)), rows(product(rowSizes)),
        columns(sizes[op.getColumnLoop()]), depth(product(summedSizes)),
        sums(op.getNumSums()),
        vectorType(VectorType::get(lanes, op.getSumType())) {}

  void emit() {
    emitIf(
        b, isLess(b, fewRows, rows), [&] { emitTiled(); },
        [&] { emitByRow(); });
  }

private:
  using Position = SmallVector<Index>;

  /// The indices of the batch and row loops.
  Position getRowPosition(Index batch, Index row) {
    Position position = delinearize(batch, batchSizes);
    llvm::append_range(position, delinearize(row, rowSizes));
    return position;
  }

  Position extend(Position position, Index column, Index k) {
    position.push_back(column);
    llvm::append_range(position, delinearize(k, summedSizes));
    return position;
  }

  Value zero(Type type) {
    return arith::ConstantOp::create(b, b.getZeroAttr(type));
  }

  Value splat(Value scalar) {
    return vector::BroadcastOp::create(
        b, VectorType::get(lanes, scalar.getType()), scalar);
  }

  Value choose(Value condition, Value x, Value y) {
    if (isa<VectorType>(x.getType()))
      condition = splat(condition);
    return b.createOrFold<arith::SelectOp>(condition, x, y);
  }

  /// One element, or the aligned four that start at it, in the type of the
  /// sums.
  Value read(const Access &access, Index offset, bool asVector) {
    Type element = access.elementType, sum = op.getSumType();
    Value value =
        asVector ? shader.load(access.buffer, VectorType::get(lanes, element),
                               offset / lanes)
                 : shader.load(access.buffer, element, offset);
    if (element == sum)
      return value;
    return arith::ExtSIOp::create(b, asVector ? vectorType : sum, value);
  }

  Value gather(function_ref<Value(int64_t lane)> element) {
    Values elements;
    for (int64_t lane = 0; lane < lanes; ++lane)
      elements.push_back(element(lane));
    return vector::FromElementsOp::create(b, vectorType, elements);
  }

  /// Zero in the padding and past the last `k`.
  Value readLhs(const Position &row, Index k, bool asVector) {
    Position position = extend(row, 0, k);
    Value inside = isLess(b, k, depth);
    if (op.getPadded())
      for (auto [expr, size] : llvm::zip_equal(op.getLhsMap().getResults(),
                                               Axes::of(op.getLhs()).sizes)) {
        if (auto loop = dyn_cast<AffineDimExpr>(expr);
            loop && sizes[loop.getPosition()].isSame(size.get(b)))
          continue;
        Index index =
            LinearForm::of(expr, sizes.size())->evaluate(position, symbols);
        inside =
            arith::AndIOp::create(b, inside, isInside(b, index, size.get(b)));
      }
    Value value =
        read(lhs, select(b, inside, lhs.at(b, position), 0), asVector);
    return choose(inside, value, zero(value.getType()));
  }

  Value readLhsVector(const Position &row, Index k) {
    if (hasVectors(lhs, op.getDepthLoop(), sizes.back()))
      return readLhs(row, k, /*asVector=*/true);
    return gather([&](int64_t lane) { return readLhs(row, k + lane, false); });
  }

  /// Four columns from `column` on. Those past the last are unspecified.
  Value readRhs(Index batch, Index column, Index k, Index sum) {
    std::optional<int64_t> panel = op.getPanel();
    Position position = getRowPosition(batch, 0);
    auto locate = [&](Index at) {
      if (!panel)
        return rhs.at(b, extend(position, at, k));
      return rhs.at(b, position) +
             ((at / *panel * depth + k) * sums + sum) * *panel + at % *panel;
    };
    if (panel ? *panel % lanes == 0
              : hasVectors(rhs, op.getColumnLoop(), columns))
      return read(rhs, locate(min(column, (columns - 1) / lanes * lanes)),
                  true);
    return gather([&](int64_t lane) {
      return read(rhs, locate(min(column + lane, columns - 1)), false);
    });
  }

  Value multiplyAdd(Value scalar, Value vector, Value sum) {
    if (isa<FloatType>(op.getSumType()))
      return vector::FMAOp::create(b, splat(scalar), vector, sum);
    return emitAdd(b, arith::MulIOp::create(b, splat(scalar), vector), sum);
  }

  Value getLane(Value vector, Index lane) {
    return vector::ExtractOp::create(b, vector, lane.getFolded(b));
  }

  /// Finishes one point from its sums, unless it lies outside the result.
  void emitTail(Index batch, Index row, Index column, Values arguments) {
    Value inside = arith::AndIOp::create(b, isLess(b, row, rows),
                                         isLess(b, column, columns));
    emitIf(b, inside, [&] {
      Position position = getRowPosition(batch, row);
      position.push_back(column);
      SmallVector<AffineMap> maps =
          cast<TailOpInterface>(*op).getTailMapsArray();
      const AffineMap *map = maps.begin();
      for (Value input : op.getTailInputs())
        arguments.push_back(
            shader.load(Access::of(b, input, *map++, symbols), position));
      Values results =
          shader.inlineBlock(op.getTail().front(), arguments, position);
      for (auto [result, output] : llvm::zip_equal(results, op.getOutputs()))
        shader.store(result, Access::of(b, output, *map++, symbols), position);
    });
  }

  /// How many invocations lie side by side, each with four columns.
  int64_t chooseAcross(int64_t widest) const {
    int64_t needed = ceilDiv(columns, lanes).getStaticOr(widest);
    return std::clamp<int64_t>(llvm::PowerOf2Ceil(needed), 4, widest);
  }

  /// A workgroup's share of the result.
  struct Tile {
    int64_t across, down, rowsEach;
    int64_t getRows() const { return down * rowsEach; }
    int64_t getColumns() const { return across * lanes; }
  };

  Tile chooseTile() const {
    Tile tile;
    tile.across = chooseAcross(workgroup.tileVectors / (sums > 1 ? 2 : 1));
    tile.down = workgroup.invocations / tile.across;
    tile.rowsEach =
        std::max<int64_t>(workgroup.tileRows / llvm::PowerOf2Ceil(sums), 1);
    auto isTooTall = [&] {
      Index groups = batches * ceilDiv(rows, tile.getRows()) *
                     ceilDiv(columns, tile.getColumns());
      bool leavesCoresIdle =
          groups.getStaticOr(INT32_MAX) < workgroup.fewGroups &&
          tile.rowsEach * sums > lanes;
      return leavesCoresIdle || tile.getRows() > workgroup.invocations ||
             tile.getRows() >= 2 * rows.getStaticOr(INT32_MAX);
    };
    while (tile.rowsEach > 1 && isTooTall())
      tile.rowsEach /= 2;
    return tile;
  }

  /// Has the workgroup call `body` once for each of `count` slots.
  void forEachSlot(int64_t count, Index thread,
                   function_ref<void(Index)> body) {
    for (int64_t first = 0; first < count; first += workgroup.invocations) {
      Index slot = thread + first;
      if (first + workgroup.invocations <= count)
        body(slot);
      else
        emitIf(b, isLess(b, slot, count), [&] { body(slot); });
    }
  }

  /// Adds the products of the staged tiles to one invocation's sums, which are
  /// in the order [row, sum]. Its rows lie `tile.down` apart.
  Values multiplyTiles(const Tile &tile, Value lhsTile, Value rhsTile, Index x,
                       Index y, const Values &initial) {
    int64_t quads = workgroup.tileDepth / lanes;
    return emitFor(b, 0, quads, 1, initial, [&](Index quad, Values totals) {
      Values left;
      for (int64_t i = 0; i < tile.rowsEach; ++i)
        left.push_back(shader.loadShared(lhsTile, vectorType,
                                         (y + i * tile.down) * quads + quad));
      for (int64_t lane = 0; lane < lanes; ++lane)
        for (int64_t sum = 0; sum < sums; ++sum) {
          Value right = shader.loadShared(
              rhsTile, vectorType,
              ((quad * lanes + lane) * sums + sum) * tile.across + x);
          for (int64_t i = 0; i < tile.rowsEach; ++i) {
            Value &total = totals[i * sums + sum];
            total = multiplyAdd(getLane(left[i], lane), right, total);
          }
        }
      return totals;
    });
  }

  void emitTiled() {
    Tile tile = chooseTile();
    Position grid = {batches, ceilDiv(rows, tile.getRows()),
                     ceilDiv(columns, tile.getColumns())};
    shader.launch(
        product(grid), workgroup.invocations, [&](Index group, Index thread) {
          Position at = delinearize(group, grid);
          Index batch = at[0], top = at[1] * tile.getRows(),
                left = at[2] * tile.getColumns();
          Index x = thread % tile.across, y = thread / tile.across;
          int64_t quads = workgroup.tileDepth / lanes;
          int64_t lhsSlots = tile.getRows() * quads;
          int64_t rhsSlots = workgroup.tileDepth * sums * tile.across;
          Value lhsTile = shader.allocateShared(vectorType, lhsSlots);
          Value rhsTile = shader.allocateShared(vectorType, rhsSlots);

          auto step = [&](Index first, const Values &totals) {
            forEachSlot(lhsSlots, thread, [&](Index slot) {
              Position row =
                  getRowPosition(batch, min(top + slot / quads, rows - 1));
              shader.storeShared(
                  readLhsVector(row, first + slot % quads * lanes), lhsTile,
                  slot);
            });
            forEachSlot(rhsSlots, thread, [&](Index slot) {
              Index k = first + slot / (sums * tile.across);
              Value value =
                  readRhs(batch, left + slot % tile.across * lanes,
                          min(k, depth - 1), slot / tile.across % sums);
              shader.storeShared(
                  choose(isLess(b, k, depth), value, zero(vectorType)), rhsTile,
                  slot);
            });
            shader.barrier();
            Values next = multiplyTiles(tile, lhsTile, rhsTile, x, y, totals);
            shader.barrier();
            return next;
          };
          Values totals =
              emitSum(b, 0, depth, workgroup.tileDepth,
                      Values(tile.rowsEach * sums, zero(vectorType)), step);

          // Loops keep the tail to one copy. Selects find their sums, since
          // indexing an array would move those out of registers.
          emitFor(b, 0, tile.rowsEach, 1, [&](Index i) {
            Values own(totals.begin(), totals.begin() + sums);
            for (int64_t j = sums; j < static_cast<int64_t>(totals.size()); ++j)
              own[j % sums] =
                  choose(isEqual(b, i, j / sums), totals[j], own[j % sums]);
            emitFor(b, 0, lanes, 1, [&](Index lane) {
              emitTail(batch, top + y + i * tile.down, left + x * lanes + lane,
                       llvm::map_to_vector(
                           own, [&](Value v) { return getLane(v, lane); }));
            });
          });
        });
  }

  void emitByRow() {
    int64_t across = chooseAcross(workgroup.tileVectors / 2);
    int64_t slices = workgroup.invocations / across;
    Position grid = {batches, ceilDiv(columns, across * lanes), rows};
    shader.launch(
        product(grid), workgroup.invocations, [&](Index group, Index thread) {
          Position at = delinearize(group, grid);
          Index batch = at[0], left = at[1] * (across * lanes), row = at[2];
          Position position = getRowPosition(batch, row);
          Index column = left + thread % across * lanes;
          Values zeros(sums, zero(vectorType));
          Values shares =
              emitSum(b, thread / across, depth, slices, zeros,
                      [&](Index k, Values totals) {
                        Value scalar = readLhs(position, k, /*asVector=*/false);
                        for (auto [sum, total] : llvm::enumerate(totals))
                          total = multiplyAdd(
                              scalar, readRhs(batch, column, k, sum), total);
                        return totals;
                      });
          Value memory =
              shader.allocateShared(vectorType, workgroup.invocations * sums);
          for (auto [sum, share] : llvm::enumerate(shares))
            shader.storeShared(share, memory, thread * sums + sum);
          shader.barrier();

          // Each of the first invocations now finishes one column.
          emitIf(b, isLess(b, thread, across * lanes), [&] {
            Values totals = emitFor(
                b, 0, slices, 1, zeros, [&](Index slice, Values totals) {
                  Index owner = slice * across + thread / lanes;
                  for (auto [sum, total] : llvm::enumerate(totals))
                    total = emitAdd(b, total,
                                    shader.loadShared(memory, vectorType,
                                                      owner * sums + sum));
                  return totals;
                });
            for (Value &total : totals)
              total = getLane(total, thread % lanes);
            emitTail(batch, row, left + thread, totals);
          });
        });
  }

  ShaderBuilder &shader;
  ImplicitLocOpBuilder &b;
  const Workgroup &workgroup;
  ContractOp op;
  SmallVector<Index> sizes, symbols;
  Access lhs, rhs;
  ArrayRef<Index> batchSizes, rowSizes, summedSizes;
  /// The product's own extents.
  Index batches, rows, columns, depth;
  int64_t sums;
  VectorType vectorType;
};
} // namespace

void emitContractShaders(ShaderBuilder &shader, const Workgroup &workgroup,
                         ContractOp op) {
  ContractEmitter(shader, workgroup, op).emit();
}

} // namespace mlir::nn::kernel
