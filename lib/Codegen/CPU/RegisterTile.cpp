// Each row has one pointer into the left operand and each panel one into the
// right. A tap moves them all, and the depth loop only indexes from them, so
// its body is nothing but loads, broadcasts and multiply-adds.

#include "RegisterTile.h"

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
  panelElements = getTerms() * (sums * panel);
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

/// sum + the products of `lhs` and `rhs`, which holds `group` elements per
/// lane.
static Value multiplyAdd(Kit &b, const ContractShape &shape, Value lhs,
                         Value rhs, Value sum) {
  Type type = sum.getType();
  if (shape.group == 1)
    return emitMultiplyAdd(b, lhs, rhs, sum);

  auto call = [&](const Twine &name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr(name),
                                         operands)
        .getResult(0);
  };
  IntegerDot dot = shape.cpu.getIntegerDot();
  int64_t bits = shape.cpu.getVectorBytes() * 8;
  if (dot == IntegerDot::UnsignedQuads)
    return call("llvm.x86.avx512.vpdpbusd." + Twine(bits), {sum, lhs, rhs});
  if (dot == IntegerDot::SignedQuads)
    return call("llvm.aarch64.neon.sdot", {sum, rhs, lhs});
  if (dot == IntegerDot::SignedBlocks)
    return call("llvm.aarch64.neon.smmla", {sum, lhs, rhs});
  StringRef pairs = shape.cpu.getArchitecture() == Architecture::Wasm32
                        ? "llvm.wasm.dot"
                    : bits == 128 ? "llvm.x86.sse2.pmadd.wd"
                    : bits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                  : "llvm.x86.avx512.pmaddw.d.512";
  return arith::AddIOp::create(b, sum, call(pairs, {lhs, rhs}));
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
    for (Extent row : tile.rows) {
      Shape &position = positions.emplace_back(tile.batch);
      llvm::append_range(position, shape.locateRow(row, op.getPadded()
                                                            ? ArrayRef<Access>()
                                                            : shape.lhs));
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
    if (!multipliesBlocks())
      return emitWindow({}, sums);
    // smmla takes rows in pairs, so an odd row gets a partner that is dropped.
    sums.append(tile.rows.size() % 2 * count / tile.rows.size(), zero);
    sums = exchangeHalves(emitWindow({}, exchangeHalves(sums)));
    sums.truncate(count);
    return sums;
  }

private:
  bool multipliesBlocks() const { return shape.group == 8; }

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
  Values emitBlockStep(Extent step, Values sums) {
    size_t vectors = tile.panels.size() * shape.getVectors();
    Values pairs;
    for (size_t row = 0; row < lhs.size(); row += 2) {
      Value first = (lhs[row] + step * 8).load(b, 8);
      Value second =
          (lhs[std::min(row + 1, lhs.size() - 1)] + step * 8).load(b, 8);
      pairs.push_back(vector::ShuffleOp::create(
          b, first, second, llvm::to_vector(llvm::seq<int64_t>(16))));
    }
    for (size_t j = 0; j < vectors; ++j)
      for (size_t half : {0, 1}) {
        Extent offset =
            step * rhsStep + (j % shape.getVectors() * 2 + half) * 16;
        Value columns = (rhs[j / shape.getVectors()] + offset).load(b, 16);
        for (auto [pair, rows] : llvm::enumerate(pairs)) {
          Value &sum = sums[(2 * pair + half) * vectors + j];
          sum = multiplyAdd(b, shape, rows, columns, sum);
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
      return emitDepth(tap, sums);
    auto [begin, end] = getRange(tap.size(), shape.window[tap.size()]);
    return emitLoop(tap.size(), begin, end, 1, sums,
                    [&](Extent i, const Values &now) {
                      Shape inner = tap;
                      inner.push_back(i);
                      return emitWindow(inner, now);
                    });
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
    stepsBefore = tapNumber * steps;
    rhsStep = op.getPanel() ? shape.sums * shape.panel * shape.group
                            : shape.rhs.strides.back();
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

  /// The depth loop of one tap: unrolled steps, then the odd ones.
  Values emitDepth(ArrayRef<Extent> tap, Values sums) {
    constexpr int64_t shortDepth = 8;
    // LLVM reassociates the additions after pmaddwd across steps, and spills.
    // For WebAssembly it groups the steps by sum, and then the engine spills.
    bool isWasm = shape.cpu.getArchitecture() == Architecture::Wasm32;
    int64_t unroll = shape.group == 2 || isWasm ? 1 : 4;
    locateTap(tap);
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
    Value values = pointer.load(b, count);
    return shape.group == 4 ? values : widen(values);
  }

  /// Takes an operand from its storage type to the one that is multiplied: that
  /// of the sums, or for pairs, half of it.
  Value widen(Value values) {
    return b.scalar(values).to(shape.group == 2 ? b.getI16Type()
                                                : op.getSumType());
  }

  /// Loads `count` steps of a row, one to a lane.
  Value loadLhs(size_t row, Extent step, int64_t count) {
    Pointer pointer = lhs[row] + step * shape.group * shape.lhs.strides.back();
    Value values = pointer.load(b, count * shape.group);
    if (shape.group == 1)
      return values;
    return vector::BitCastOp::create(b, Width(count).of(b.getI32Type()),
                                     values);
  }

  /// Repeats one lane of what `loadLhs` gave.
  Value broadcastLhs(Value values, int64_t lane) {
    Value repeated = vector::ShuffleOp::create(
        b, values, values, SmallVector<int64_t>(shape.lanes, lane));
    if (shape.group == 1)
      return widen(repeated);
    return vector::BitCastOp::create(
        b, Width(shape.lanes * shape.group).of(shape.lhs.elementType),
        repeated);
  }

  /// Touches each cache line of this tile's share for `count` steps.
  void emitPrefetches(Extent step, int64_t count) {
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
    emitPrefetches(first, count);
    Values loaded;
    for (int64_t i = 0; i < count; ++i) {
      if (multipliesBlocks()) {
        sums = emitBlockStep(first + i, sums);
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
            loaded[row] = loadLhs(row, first + i, together);
          left[row] = broadcastLhs(loaded[row], i % together);
        }
        Value &sum = sums[row * vectors + j];
        sum = multiplyAdd(b, shape, left[row], right[j], sum);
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

} // namespace mlir::nn::kernel
