// A contraction as a matrix product: its row loops are one axis, and its window
// and depth loops another, so a convolution reads its image in place.
//
// With many rows, a workgroup stages tiles of both operands in its memory, and
// each invocation keeps some rows by four columns of every sum in registers.
// With few, the weights are read only once anyway, so a workgroup takes one row
// and splits the summed axis among its invocations.

#include "ShaderBuilder.h"

#include "nn/Support/Halves.h"
#include "nn/Support/Sums.h"

namespace mlir::nn::kernel {

constexpr int64_t lanes = GpuAttr::kLanes;

/// Whether aligned steps along `loop` give aligned runs of four elements.
static bool hasVectors(const Access &access, unsigned loop, Extent size) {
  for (auto [other, stride] : llvm::enumerate(access.strides))
    if (other == loop ? !stride.is(1)
                      : Factors(stride).coefficient % lanes != 0)
      return false;
  return access.offset.getStaticOr(1) % lanes == 0 &&
         size.getStaticOr(1) % lanes == 0;
}

namespace {
class ContractEmitter {
public:
  ContractEmitter(ShaderBuilder &shader, WorkgroupTileAttr schedule,
                  ContractOp op)
      : shader(shader), b(shader.b), schedule(schedule), op(op),
        sizes(b.extents(op.getSizes())), symbols(b.extents(op.getSymbols())),
        lhs(Access::of(b, op.getLhs(), op.getLhsMap(), symbols)),
        rhs(Access::of(b, op.getRhs(), op.getRhsMap(), symbols)),
        loops(op, sizes),
        summedSizes(ArrayRef(sizes).drop_front(op.getColumnLoop() + 1)),
        batches(product(loops.batch)), rows(loops.rows), columns(loops.columns),
        depth(loops.getTerms()), sums(op.getNumSums()),
        vectorType(VectorType::get(lanes, op.getSumType())) {}

  void emit() {
    b.emitIf(
        b.isLess(schedule.getFewRows(), rows), [&] { emitTiled(); },
        [&] { emitByRow(); });
  }

private:
  using Position = Shape;

  /// The indices of the batch and row loops.
  Position getRowPosition(Extent batch, Extent row) {
    Position position = delinearize(batch, loops.batch);
    llvm::append_range(position, delinearize(row, loops.rowSizes));
    return position;
  }

  Position extend(Position position, Extent column, Extent k) {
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
  Value read(const Access &access, Extent offset, bool asVector) {
    Type element = access.elementType, sum = op.getSumType();
    if (asVector && isa<Float16Type, BFloat16Type>(element))
      return readHalves(access, offset);
    Value value =
        asVector ? shader.load(access.buffer, VectorType::get(lanes, element),
                               offset / lanes)
                 : shader.load(access.buffer, element, offset);
    return b.scalar(value).to(sum);
  }

  /// Reads four 16-bit floats as two words, which every device can.
  Value readHalves(const Access &access, Extent offset) {
    Type word = b.getI32Type();
    Value words =
        shader.load(access.buffer, VectorType::get(2, word), offset / lanes);
    Values bits;
    for (int64_t lane = 0; lane < lanes; ++lane)
      bits.push_back(b.createOrFold<arith::ShRUIOp>(
          getLane(words, lane / 2), b.constant(word, lane % 2 * 16)));
    return widenBits(b,
                     b.scalar(vector::FromElementsOp::create(
                         b, vectorType.clone(word), bits)),
                     access.elementType);
  }

  Value gather(function_ref<Value(int64_t lane)> element) {
    Values elements;
    for (int64_t lane = 0; lane < lanes; ++lane)
      elements.push_back(element(lane));
    return vector::FromElementsOp::create(b, vectorType, elements);
  }

  /// Zero in the padding and past the last `k`.
  Value readLhs(const Position &row, Extent k, bool asVector) {
    Position position = extend(row, 0, k);
    Value inside = b.isLess(k, depth);
    if (op.getPadded())
      for (auto [expr, size] : llvm::zip_equal(op.getLhsMap().getResults(),
                                               getSizes(b, op.getLhs()))) {
        if (auto loop = dyn_cast<AffineDimExpr>(expr);
            loop && sizes[loop.getPosition()].isSameAs(size))
          continue;
        Extent index =
            LinearForm::of(expr, sizes.size())->evaluate(position, symbols);
        inside = arith::AndIOp::create(b, inside, b.isInside(index, size));
      }
    Value value = read(lhs, b.select(inside, lhs.at(position), 0), asVector);
    return choose(inside, value, zero(value.getType()));
  }

  Value readLhsVector(const Position &row, Extent k) {
    if (hasVectors(lhs, op.getDepthLoop(), sizes.back()))
      return readLhs(row, k, /*asVector=*/true);
    return gather([&](int64_t lane) { return readLhs(row, k + lane, false); });
  }

  /// Four columns from `column` on. Those past the last are unspecified.
  Value readRhs(Extent batch, Extent column, Extent k, Extent sum) {
    std::optional<int64_t> panel = op.getPanel();
    Position position = getRowPosition(batch, 0);
    // In packed weights, `k` runs over window and depth alike.
    auto locate = [&](Extent at) {
      if (!panel)
        return rhs.at(extend(position, at, k));
      return rhs.at(position) +
             ((at / *panel * depth + k) * sums + sum) * *panel + at % *panel;
    };
    // Clamping keeps an overhanging tile's reads within the operand.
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
    return b.scalar(splat(scalar)) * b.scalar(vector) + b.scalar(sum);
  }

  Value getLane(Value vector, Extent lane) {
    return vector::ExtractOp::create(b, vector, lane.getMixed(b.getContext()));
  }

  /// Finishes one point from its sums, unless it lies outside the result.
  void emitTail(Extent batch, Extent row, Extent column, Values arguments) {
    Value inside = arith::AndIOp::create(b, b.isLess(row, rows),
                                         b.isLess(column, columns));
    b.emitIf(inside, [&] {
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

  /// A workgroup's share of the result.
  struct Tile {
    int64_t across, down, rowsEach;
    int64_t getRows() const { return down * rowsEach; }
    int64_t getColumns() const { return across * lanes; }
  };

  /// Has the workgroup call `body` once for each of `count` slots.
  void forEachSlot(int64_t count, Extent thread,
                   function_ref<void(Extent)> body) {
    for (int64_t first = 0; first < count; first += schedule.getInvocations()) {
      Extent slot = thread + first;
      if (first + schedule.getInvocations() <= count)
        body(slot);
      else
        b.emitIf(b.isLess(slot, count), [&] { body(slot); });
    }
  }

  /// Adds the products of the staged tiles to one invocation's sums, which are
  /// in the order [row, sum]. Its rows lie `tile.down` apart.
  Values multiplyTiles(const Tile &tile, Value lhsTile, Value rhsTile, Extent x,
                       Extent y, const Values &initial) {
    int64_t quads = schedule.getDepth() / lanes;
    return b.emitFor(0, quads, 1, initial, [&](Extent quad, Values totals) {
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

  /// For each stretch of the summed axis: stage both tiles, wait, multiply,
  /// wait.
  void emitTiled() {
    Tile tile{schedule.getAcross(),
              schedule.getInvocations() / schedule.getAcross(),
              schedule.getRows()};
    Position grid = {batches, ceilDiv(rows, tile.getRows()),
                     ceilDiv(columns, tile.getColumns())};
    shader.launch(
        product(grid), schedule.getInvocations(),
        [&](Extent group, Extent thread) {
          Position at = delinearize(group, grid);
          Extent batch = at[0], top = at[1] * tile.getRows(),
                 left = at[2] * tile.getColumns();
          Extent x = thread % tile.across, y = thread / tile.across;
          int64_t quads = schedule.getDepth() / lanes;
          // Staged as [row, depth / 4] and as [depth, sum, columns / 4].
          int64_t lhsSlots = tile.getRows() * quads;
          int64_t rhsSlots = schedule.getDepth() * sums * tile.across;
          Value lhsTile = shader.allocateShared(vectorType, lhsSlots);
          Value rhsTile = shader.allocateShared(vectorType, rhsSlots);

          auto step = [&](Extent first, const Values &totals) {
            forEachSlot(lhsSlots, thread, [&](Extent slot) {
              Position row =
                  getRowPosition(batch, min(top + slot / quads, rows - 1));
              shader.storeShared(
                  readLhsVector(row, first + slot % quads * lanes), lhsTile,
                  slot);
            });
            forEachSlot(rhsSlots, thread, [&](Extent slot) {
              Extent k = first + slot / (sums * tile.across);
              Value value =
                  readRhs(batch, left + slot % tile.across * lanes,
                          min(k, depth - 1), slot / tile.across % sums);
              shader.storeShared(
                  choose(b.isLess(k, depth), value, zero(vectorType)), rhsTile,
                  slot);
            });
            gpu::BarrierOp::create(b);
            Values next = multiplyTiles(tile, lhsTile, rhsTile, x, y, totals);
            gpu::BarrierOp::create(b);
            return next;
          };
          Values totals =
              emitSum(b, 0, depth, schedule.getDepth(),
                      Values(tile.rowsEach * sums, zero(vectorType)), step);

          // Loops keep the tail to one copy. Selects find their sums, since
          // indexing an array would move those out of registers.
          b.emitFor(0, tile.rowsEach, 1, [&](Extent i) {
            Values own(totals.begin(), totals.begin() + sums);
            for (int64_t j = sums; j < static_cast<int64_t>(totals.size()); ++j)
              own[j % sums] =
                  choose(b.isEqual(i, j / sums), totals[j], own[j % sums]);
            b.emitFor(0, lanes, 1, [&](Extent lane) {
              emitTail(batch, top + y + i * tile.down, left + x * lanes + lane,
                       llvm::map_to_vector(
                           own, [&](Value v) { return getLane(v, lane); }));
            });
          });
        });
  }

  /// Each invocation sums every `slices`-th product of its four columns.
  void emitByRow() {
    int64_t across = schedule.getFewAcross();
    int64_t slices = schedule.getInvocations() / across;
    Position grid = {batches, ceilDiv(columns, across * lanes), rows};
    shader.launch(
        product(grid), schedule.getInvocations(),
        [&](Extent group, Extent thread) {
          Position at = delinearize(group, grid);
          Extent batch = at[0], left = at[1] * (across * lanes), row = at[2];
          Position position = getRowPosition(batch, row);
          Extent column = left + thread % across * lanes;
          Values zeros(sums, zero(vectorType));
          Values shares =
              emitSum(b, thread / across, depth, slices, zeros,
                      [&](Extent k, Values totals) {
                        Value scalar = readLhs(position, k, /*asVector=*/false);
                        for (auto [sum, total] : llvm::enumerate(totals))
                          total = multiplyAdd(
                              scalar, readRhs(batch, column, k, sum), total);
                        return totals;
                      });
          Value memory = shader.allocateShared(
              vectorType, schedule.getInvocations() * sums);
          for (auto [sum, share] : llvm::enumerate(shares))
            shader.storeShared(share, memory, thread * sums + sum);
          gpu::BarrierOp::create(b);

          // Each of the first invocations now finishes one column.
          b.emitIf(b.isLess(thread, across * lanes), [&] {
            Values totals = b.emitFor(
                0, slices, 1, zeros, [&](Extent slice, Values totals) {
                  Extent owner = slice * across + thread / lanes;
                  for (auto [sum, total] : llvm::enumerate(totals))
                    total = b.scalar(total) +
                            b.scalar(shader.loadShared(memory, vectorType,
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
  Kit &b;
  WorkgroupTileAttr schedule;
  ContractOp op;
  Shape sizes, symbols;
  Access lhs, rhs;
  ContractLoops loops;
  ArrayRef<Extent> summedSizes;
  /// The product's own extents.
  Extent batches, rows, columns, depth;
  int64_t sums;
  VectorType vectorType;
};
} // namespace

void emitContractShaders(ShaderBuilder &shader, WorkgroupTileAttr schedule,
                         ContractOp op) {
  ContractEmitter(shader, schedule, op).emit();
}

} // namespace mlir::nn::kernel
