// Each row has one pointer into the left operand and each panel one into the
// right. A tap moves them all, and the depth loop only indexes from them, so
// its body is nothing but loads, broadcasts and multiply-adds.

#include "RegisterTile.h"

#include "DotProducts.h"
#include "PassDetail.h"

#include "nn/Support/Sums.h"

namespace mlir::nn::kernel {

ContractShape::ContractShape(Kit &b, CpuAttr cpu, ContractOp op, int64_t panel)
    : ContractLoops(op, b.extents(op.getSizes())), cpu(cpu), op(op),
      lanes(cpu.getLanes(op.getSumType())), panel(panel), sums(op.getNumSums()),
      panels(ceilDiv(columns, panel)) {
  Shape symbols = b.extents(op.getSymbols());
  lhs = Access::of(b, op.getLhs(), op.getLhsMap(), symbols);
  rhs = Access::of(b, op.getRhs(), op.getRhsMap(), symbols);
  for (Value operand : op.getLhsBlocks())
    lhsBlocks.push_back(Access::of(
        b, operand,
        op.getLhsMap().dropResult(op.getLhsMap().getNumResults() - 1),
        symbols));
  bool hasBlocks = op.getBlocks().has_value();
  stepElements = hasBlocks ? op.getRhs().getType().getShape().back()
                           : sums * panel * group;
  panelElements =
      hasBlocks ? product(window) * stepElements : getTerms() * (sums * panel);
}

Shape ContractShape::locateRow(Extent row, ArrayRef<Access> accesses) const {
  // Loops of extent 1 aside, each must continue where the next inner one ends.
  std::optional<unsigned> outer;
  for (unsigned loop = 0; loop < rowSizes.size(); ++loop) {
    if (rowSizes[loop].is(1))
      continue;
    if (outer && (accesses.empty() ||
                  !areContiguous(accesses, batch.size() + *outer,
                                 batch.size() + loop, rowSizes[loop])))
      return delinearize(row, rowSizes);
    outer = loop;
  }
  Shape position(rowSizes.size(), 0);
  if (outer)
    position[*outer] = row;
  return position;
}

/// Loads `count` steps of a row, one to a lane.
static Value loadSteps(Kit &b, const ContractShape &shape, const Pointer &lhs,
                       int64_t count) {
  Value values = lhs.load(b, count * shape.group);
  if (shape.group == 1)
    return values;
  return vector::BitCastOp::create(b, Width(count).of(b.getI32Type()), values);
}

/// Repeats one lane of what `loadSteps` gave.
static Value repeatLane(Kit &b, const ContractShape &shape, Value steps,
                        int64_t lane) {
  Value repeated = vector::ShuffleOp::create(
      b, steps, steps, SmallVector<int64_t>(shape.lanes, lane));
  if (shape.group == 1)
    return repeated;
  return vector::BitCastOp::create(
      b, Width(shape.lanes * shape.group).of(shape.lhs.elementType), repeated);
}

Value loadRepeated(Kit &b, const ContractShape &shape, const Pointer &lhs) {
  return repeatLane(b, shape, loadSteps(b, shape, lhs, 1), 0);
}

/// Whether the depth loop slides along an axis that the rows also walk.
static bool rowsOverlap(ContractOp op) {
  return llvm::any_of(op.getLhsMap().getResults(), [&](AffineExpr index) {
    return index.isFunctionOfDim(op.getDepthLoop()) &&
           llvm::any_of(
               llvm::seq<unsigned>(op.getBatchRank(), op.getColumnLoop()),
               [&](unsigned loop) { return index.isFunctionOfDim(loop); });
  });
}

/// The same number, through empty assembly that LLVM cannot see into.
static Extent hideFromOptimizer(Kit &b, Extent index) {
  Value number = arith::IndexCastOp::create(b, b.getI64Type(), index.get(b));
  auto copy = LLVM::InlineAsmOp::create(
      b, number.getType(), number, /*asm_string=*/"", /*constraints=*/"=r,0",
      /*has_side_effects=*/false, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  return b.extent(arith::IndexCastOp::create(b, b.getIndexType(), copy.getRes())
                      .getResult());
}

namespace {
class TileEmitter {
public:
  TileEmitter(Kit &b, const ContractShape &shape, const Tile &tile)
      : b(b), shape(shape), op(shape.op), tile(tile),
        steps(shape.depth / shape.group) {
    // Where rows read the same elements, LLVM would keep those for the next
    // step, and spill the sums.
    bool hidesStarts = rowsOverlap(op);
    auto readers = shape.lhsBlocks;
    readers.push_back(shape.lhs);
    for (Extent row : tile.rows) {
      Shape &position = positions.emplace_back(tile.batch);
      llvm::append_range(
          position,
          shape.locateRow(row, op.getPadded() ? ArrayRef<Access>() : readers));
      position.push_back(0);
      Pointer start = Pointer::at(shape.lhs, position);
      if (hidesStarts)
        start.offset = hideFromOptimizer(b, start.offset);
      starts.push_back(start.rebase(b));
    }
  }

  /// The window loops, outermost first, hold the depth loop.
  Values run() {
    Value zero = b.constant(Width(shape.lanes).of(op.getSumType()), 0);
    size_t count = tile.rows.size() * tile.panels.size() * shape.getVectors();
    Values sums(count, zero);
    if (!multipliesRowPairs())
      return addExcess(emitWindow({}, sums));
    // smmla and bfmmla take rows in pairs, so an odd row gets a partner that
    // is dropped.
    sums.append(tile.rows.size() % 2 * count / tile.rows.size(), zero);
    sums = exchangeHalves(emitWindow({}, exchangeHalves(sums)));
    sums.truncate(count);
    return sums;
  }

private:
  bool multipliesRowPairs() const {
    return shape.group * getStorageBytes(shape.lhs.elementType) == 8 &&
           shape.group > 1;
  }

  /// Multiplies by the weights that the short sums had no room for.
  Values addExcess(Values sums) {
    if (!op.getExcess())
      return sums;
    Layout layout = Layout::of(b, op.getExcess());
    Pointer list{layout.buffer, layout.elementType, layout.offset};
    auto read = [&](Extent index) {
      return b.extent(
          Value(b.scalar((list + index).loadScalar(b)).to(b.getIndexType())));
    };
    Extent batch = 0;
    for (auto [index, size] : llvm::zip_equal(tile.batch, shape.batch))
      batch = batch * size + index;
    size_t vectors = shape.getVectors();
    for (size_t panel = 0; panel < tile.panels.size(); ++panel) {
      Extent number = batch * shape.panels + tile.panels[panel];
      // Of several parts, the first takes them all.
      Extent begin = read(number),
             end = b.select(b.isEqual(tile.begin, 0), read(number + 1), begin);
      auto addEntry = [&](Extent entry, Values now) {
        Extent step = read(entry);
        locateTap(delinearize(step / steps, shape.window));
        Pointer weights{(list + (entry + 1)).rebase(b).buffer, b.getI8Type(),
                        0};
        int64_t bytes = shape.lanes * shape.group;
        for (auto [row, start] : llvm::enumerate(lhs)) {
          Value x = loadRepeated(b, shape, start + step % steps * shape.group);
          for (size_t j = 0; j < vectors; ++j) {
            Value &sum = now[(row * tile.panels.size() + panel) * vectors + j];
            ShortSum pairs;
            pairs.add(b, shape.cpu, x, (weights + j * bytes).load(b, bytes));
            sum = pairs.drainInto(b, shape.cpu, sum);
          }
        }
        return now;
      };
      sums =
          b.emitFor(begin, end, 1 + shape.sums * shape.panel, sums, addEntry);
    }
    return sums;
  }

  /// Converts between the sums of two rows by four columns, and the same as two
  /// blocks of two rows by two columns.
  Values exchangeHalves(Values sums) {
    size_t vectors = tile.panels.size() * shape.getVectors();
    for (size_t pair = 0; pair < sums.size(); pair += 2 * vectors)
      for (size_t i = pair; i < pair + vectors; ++i) {
        Value x = sums[i], y = sums[i + vectors];
        sums[i] =
            vector::ShuffleOp::create(b, x, y, ArrayRef<int64_t>{0, 1, 4, 5});
        sums[i + vectors] =
            vector::ShuffleOp::create(b, x, y, ArrayRef<int64_t>{2, 3, 6, 7});
      }
    return sums;
  }

  /// One step on the blocks of `exchangeHalves`. An odd row pairs with itself.
  Values emitRowPairStep(Extent step, Values sums) {
    size_t vectors = tile.panels.size() * shape.getVectors();
    int64_t group = shape.group;
    Values pairs;
    for (size_t row = 0; row < lhs.size(); row += 2) {
      Value first = (lhs[row] + step * group).load(b, group);
      Value second = (lhs[std::min(row + 1, lhs.size() - 1)] + step * group)
                         .load(b, group);
      pairs.push_back(vector::ShuffleOp::create(
          b, first, second, llvm::to_vector(llvm::seq(2 * group))));
    }
    for (size_t j = 0; j < vectors; ++j)
      for (size_t half : {0, 1}) {
        Extent offset =
            step * rhsStep + (j % shape.getVectors() * 2 + half) * 2 * group;
        Value columns =
            (rhs[j / shape.getVectors()] + offset).load(b, 2 * group);
        for (auto [pair, rows] : llvm::enumerate(pairs)) {
          Value &sum = sums[(2 * pair + half) * vectors + j];
          sum = emitDot(b, shape.cpu, rows, columns, sum);
        }
      }
    return sums;
  }

  /// The steps of a summed loop that are this tile's.
  std::pair<Extent, Extent> getRange(size_t loop, Extent size) const {
    return loop == shape.getSplitLoop() ? std::pair(tile.begin, tile.end)
                                        : std::pair(Extent(0), size);
  }

  /// Emits a summed loop. One that is split into parts is in blocks already.
  Values emitLoop(size_t loop, Extent begin, Extent end, int64_t step,
                  const Values &sums,
                  function_ref<Values(Extent, Values)> body) {
    if (tile.isPart && loop == shape.getSplitLoop())
      return b.emitFor(begin, end, step, sums, body);
    return emitSum(b, begin, end, step, sums, body);
  }

  /// Emits the window loops that follow those whose indices are `tap`.
  Values emitWindow(const Shape &tap, const Values &sums) {
    if (tap.size() == shape.window.size())
      return b.emitFor(
          0, countTurns(tap), 1, sums,
          [&](Extent, const Values &now) { return emitDepth(tap, now); });
    auto [begin, end] = getRange(tap.size(), shape.window[tap.size()]);
    return emitLoop(tap.size(), begin, end, 1, sums,
                    [&](Extent i, const Values &now) {
                      Shape inner = tap;
                      inner.push_back(i);
                      return emitWindow(inner, now);
                    });
  }

  /// 1, or 0 if the tap can be left out. `addInBlocks` sees through such a
  /// loop.
  Extent countTurns(ArrayRef<Extent> tap) {
    Scalar isRead;
    for (const Shape &position :
         op.getSkipsPadding() ? ArrayRef(positions) : ArrayRef<Shape>())
      if (Value inside = emitIsInside(position, tap))
        isRead = isRead ? isRead | b.scalar(inside) : b.scalar(inside);
    return isRead ? b.select(isRead, 1, 0) : 1;
  }

  /// Whether a row's tap lies inside the left operand; null if all do.
  Value emitIsInside(Shape position, ArrayRef<Extent> tap) {
    if (!op.getPadded())
      return {};
    llvm::append_range(position, tap);
    Shape symbols = b.extents(op.getSymbols());
    AffineMap map = op.getLhsMap();
    Value inside;
    for (auto [expr, size] :
         llvm::zip_equal(map.getResults(), getSizes(b, op.getLhs()))) {
      // Neither the depth nor a loop as long as its axis can leave the operand.
      if (expr.isFunctionOfDim(op.getDepthLoop()))
        continue;
      if (auto loop = dyn_cast<AffineDimExpr>(expr);
          loop &&
          Factors(b.extent(op.getSizes()[loop.getPosition()])) == Factors(size))
        continue;
      Extent index =
          LinearForm::of(expr, map.getNumDims())->evaluate(position, symbols);
      inside = b.both(inside, b.isInside(index, size));
    }
    return inside;
  }

  /// Points `lhs` and `rhs` at the start of one tap's depth.
  void locateTap(ArrayRef<Extent> tap) {
    unsigned firstLoop = op.getColumnLoop() + 1;
    Extent distance = shape.lhs.distance(tap, firstLoop);
    // A tap in the padding reads a whole depth of zeros, and needs no branch.
    int64_t reach = shape.depth.getStaticOr(0);
    lhs.clear();
    for (auto [start, position] : llvm::zip_equal(starts, positions))
      lhs.push_back(
          (start + distance).orZeros(b, emitIsInside(position, tap), reach));

    // Packed weights lie in the order of these loops, so a count finds them.
    Extent tapNumber = 0;
    for (auto [index, size] : llvm::zip_equal(tap, shape.window))
      tapNumber = tapNumber * size + index;
    stepsBefore = op.getBlocks() ? tapNumber : tapNumber * steps;
    if (tile.unpacked) {
      rhsStep = shape.sums * shape.panel;
      rhs = {(*tile.unpacked + tapNumber * steps * rhsStep).rebase(b)};
      return;
    }
    rhsStep = op.getPanel() ? shape.stepElements : shape.rhs.strides.back();
    Pointer base = Pointer::at(shape.rhs, tile.batch);
    rhs.clear();
    for (Extent panel : tile.panels)
      rhs.push_back(
          (base +
           (op.getPanel()
                ? panel * shape.panelElements + stepsBefore * rhsStep
                : panel * shape.panel + shape.rhs.distance(tap, firstLoop)))
              .rebase(b));
  }

  Values emitBlock(ArrayRef<Extent> tap, const Values &sums) {
    BlockOperands operands{lhs, rhs, {}, {}};
    for (Shape position :
         shape.lhsBlocks.empty() ? ArrayRef<Shape>() : positions) {
      llvm::append_range(position, tap);
      operands.scales.push_back(Pointer::at(shape.lhsBlocks[0], position));
      operands.totals.push_back(Pointer::at(shape.lhsBlocks[1], position));
    }
    return emitBlockProducts(b, shape, operands, sums);
  }

  /// The depth loop of one tap: unrolled steps, then the odd ones.
  Values emitDepth(ArrayRef<Extent> tap, Values sums) {
    constexpr int64_t shortDepth = 8;
    // LLVM reassociates the additions after pmaddwd across steps, and spills.
    // For WebAssembly it groups the steps by sum, and then the engine spills.
    bool isWasm = shape.cpu.getArchitecture() == Architecture::Wasm32;
    bool addsApart = shape.group == 2 && op.getSumType().isInteger();
    int64_t unroll =
        op.getRun().value_or(addsApart || isWasm || tile.isRare ? 1 : 4);
    locateTap(tap);
    if (op.getBlocks())
      emitPrefetches(0, 1);
    if (op.getBlocks() && !tile.unpacked)
      return emitBlock(tap, sums);
    auto [begin, end] = getRange(tap.size(), steps);
    if (Extent count = end - begin;
        count.getStaticOr(shortDepth + 1) <= shortDepth)
      return emitSteps(begin, count.getStatic(), sums);
    // A part starts at a multiple of the unrolling.
    Extent split = (steps % unroll).is(0) ? end : end - end % unroll;
    sums = emitLoop(
        tap.size(), begin, split, unroll, sums,
        [&](Extent k, const Values &now) { return emitSteps(k, unroll, now); });
    return b.emitFor(split, end, 1, sums, [&](Extent k, const Values &now) {
      return emitSteps(k, 1, now);
    });
  }

  /// The lanes that exist in one vector of a panel, if the weights are not
  /// packed.
  Width getWidth(size_t panel, int64_t vector) {
    if ((shape.columns % shape.panel).is(0))
      return shape.lanes;
    Extent first = tile.panels[panel] * shape.panel + vector * shape.lanes;
    return {shape.lanes, shape.columns - first};
  }

  /// One vector of weights, ready to be multiplied.
  Value loadRhs(size_t panel, int64_t vector, Extent step) {
    int64_t count = shape.lanes * shape.group;
    Pointer pointer = rhs[panel] + (step * rhsStep + vector * count);
    if (!op.getPanel())
      return widen(pointer.load(b, getWidth(panel, vector)));
    return widen(pointer.load(b, count));
  }

  /// Takes an operand from its storage type to the one that is multiplied.
  Value widen(Value values) {
    Type stored = shape.lhs.elementType;
    bool multipliesHalves = shape.cpu.getMultipliesHalves() && stored.isF16() &&
                            shape.rhs.elementType.isF16();
    return b.scalar(values).to(
        shape.group > 1 || multipliesHalves ? stored : op.getSumType());
  }

  /// Touches each cache line of this tile's share for `count` steps.
  void emitPrefetches(Extent step, int64_t count) {
    int64_t bytes = getStorageBytes(shape.rhs.elementType);
    for (const Pointer &panel : tile.lookahead ? rhs : ArrayRef<Pointer>())
      for (int64_t offset = 0; offset < count * shape.stepElements * bytes;
           offset += cacheLineBytes)
        (panel + (step * rhsStep + (tile.lookahead + offset) / bytes))
            .prefetch(b, /*level=*/1);
    if (!tile.prefetch)
      return;
    int64_t line = cacheLineBytes / getStorageBytes(tile.prefetch->element);
    int64_t span = count * tile.prefetchStep.getStaticOr(line);
    for (int64_t offset = 0; offset < span; offset += line)
      (*tile.prefetch + ((stepsBefore + step) * tile.prefetchStep + offset))
          .prefetch(b, /*level=*/2);
  }

  /// `count` steps in a row. Where a multiply can pick a lane, one load of a
  /// row serves several steps.
  Values emitSteps(Extent first, int64_t count, Values sums) {
    size_t rows = tile.rows.size(), vectors = sums.size() / rows;
    bool byLane = shape.cpu.getByLane() && count % shape.lanes == 0 &&
                  shape.lhs.strides.back().is(1);
    int64_t together = byLane ? shape.lanes : 1;
    if (!op.getBlocks())
      emitPrefetches(first, count);
    SmallVector<ShortSum> shorts(op.getRun() ? sums.size() : 0);
    Values loaded;
    for (int64_t i = 0; i < count; ++i) {
      if (multipliesRowPairs()) {
        sums = emitRowPairStep(first + i, sums);
        continue;
      }
      if (i % together == 0)
        loaded.assign(rows, Value());
      // Operands load at their first use. Those of the inner loop stay in
      // registers, so it is the shorter one.
      Values left(rows), right(vectors);
      auto update = [&](size_t row, size_t j) {
        int64_t vector = j % shape.getVectors();
        if (!right[j])
          right[j] = loadRhs(j / shape.getVectors(), vector, first + i);
        if (!left[row]) {
          if (!loaded[row])
            loaded[row] = loadSteps(b, shape,
                                    lhs[row] + (first + i) * shape.group *
                                                   shape.lhs.strides.back(),
                                    together);
          left[row] = widen(repeatLane(b, shape, loaded[row], i % together));
        }
        Value &sum = sums[row * vectors + j];
        if (!op.getRun()) {
          sum = emitDot(b, shape.cpu, left[row], right[j], sum);
          return;
        }
        ShortSum &pairs = shorts[row * vectors + j];
        pairs.add(b, shape.cpu, left[row], right[j]);
        if ((i + 1) % *op.getRun() == 0 || i + 1 == count)
          sum = pairs.drainInto(b, shape.cpu, sum);
      };
      for (size_t n = 0; n < sums.size(); ++n) {
        if (rows < vectors || byLane)
          update(n % rows, n / rows);
        else
          update(n / vectors, n % vectors);
      }
    }
    return sums;
  }

  Kit &b;
  const ContractShape &shape;
  ContractOp op;
  const Tile &tile;
  /// The length of the depth loop, in groups.
  Extent steps;
  /// Of each row: its position in the result's loops, and its first element.
  SmallVector<Shape> positions;
  SmallVector<Pointer> starts;
  // Of the tap being emitted.
  SmallVector<Pointer> lhs, rhs;
  Extent stepsBefore, rhsStep;
};
} // namespace

Values emitRegisterTile(Kit &b, const ContractShape &shape, const Tile &tile) {
  return TileEmitter(b, shape, tile).run();
}

Values emitPlainTile(Kit &b, CpuAttr cpu, const Strided &lhs,
                     const Strided &rhs, int64_t rows, int64_t columns,
                     Extent depth) {
  AffineExpr row, column, k;
  bindDims(b.getContext(), row, column, k);
  auto view = [&](const Pointer &start, int64_t stride) -> Value {
    return ViewOp::create(b, MemRefType::get({1, stride}, start.element),
                          start.rebase(b).buffer, ValueRange());
  };
  Value left = view(lhs.start, lhs.stride), right = view(rhs.start, rhs.stride);
  auto getMap = [&](AffineExpr major, AffineExpr minor) {
    return AffineMap::get(3, 0, {major, minor}, b.getContext());
  };
  // The op only describes the product, and leaves again.
  auto op = ContractOp::create(
      b, TypeRange(), left, right, b.materialize({rows, columns, depth}),
      Value(), Value(), ValueRange(), ValueRange(), ValueRange(), ValueRange(),
      /*batch_rank=*/0, /*row_rank=*/1,
      lhs.isTransposed ? getMap(k, row) : getMap(row, k), getMap(k, column),
      b.getArrayAttr({}), IntegerAttr(), /*padded=*/false, IntegerAttr(),
      BlocksAttr());
  op.getTail().emplaceBlock().addArgument(b.getF32Type(), b.getLoc());
  Tile tile;
  llvm::append_range(tile.rows, llvm::seq(rows));
  tile.panels = {0};
  tile.end = depth;
  tile.isPart = true;
  int64_t panel = llvm::alignTo(columns, cpu.getLanes(b.getF32Type()));
  Values sums = emitRegisterTile(b, ContractShape(b, cpu, op, panel), tile);
  op.erase();
  return sums;
}

} // namespace mlir::nn::kernel
