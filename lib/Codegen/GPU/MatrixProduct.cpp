#include "MatrixProduct.h"

#include "nn/Support/Halves.h"
#include "nn/Support/Sums.h"

namespace mlir::nn::kernel {

/// Whether aligned steps along `loop` give aligned runs of four elements.
static bool hasVectors(const Access &access, unsigned loop, Extent size) {
  constexpr int64_t lanes = GpuAttr::kLanes;
  for (auto [other, stride] : llvm::enumerate(access.strides))
    if (other == loop ? !stride.is(1)
                      : Factors(stride).coefficient % lanes != 0)
      return false;
  return access.offset.getStaticOr(1) % lanes == 0 &&
         size.getStaticOr(1) % lanes == 0;
}

MatrixProduct::MatrixProduct(ShaderBuilder &shader, ContractOp op)
    : shader(shader), b(shader.b), op(op), sizes(b.extents(op.getSizes())),
      symbols(b.extents(op.getSymbols())), loops(op, sizes),
      batches(product(loops.batch)), rows(loops.rows), columns(loops.columns),
      depth(loops.getTerms()), sums(op.getNumSums()), sumType(op.getSumType()),
      vectorType(VectorType::get(kLanes, sumType)),
      lhs(Access::of(b, op.getLhs(), op.getLhsMap(), symbols)),
      rhs(Access::of(b, op.getRhs(), op.getRhsMap(), symbols)) {}

Shape MatrixProduct::getRowPosition(Extent batch, Extent row) {
  Shape position = delinearize(batch, loops.batch);
  llvm::append_range(position, delinearize(row, loops.rowSizes));
  return position;
}

Shape MatrixProduct::extend(Shape position, Extent column, Extent k) {
  position.push_back(column);
  llvm::append_range(position, delinearize(k, ArrayRef(sizes).drop_front(
                                                  op.getColumnLoop() + 1)));
  return position;
}

Value MatrixProduct::getLane(Value vector, Extent lane) {
  return b.createOrFold<vector::ExtractOp>(vector,
                                           lane.getMixed(b.getContext()));
}

Value MatrixProduct::gather(function_ref<Value(int64_t)> element) {
  Values elements;
  for (int64_t lane = 0; lane < kLanes; ++lane)
    elements.push_back(element(lane));
  return vector::FromElementsOp::create(
      b, vectorType.clone(elements[0].getType()), elements);
}

Value MatrixProduct::multiplyAdd(Value scalar, Value vector, Value sum) {
  Value splat = vector::BroadcastOp::create(b, vectorType, scalar);
  if (isa<FloatType>(sumType))
    return vector::FMAOp::create(b, splat, vector, sum);
  return b.scalar(splat) * b.scalar(vector) + b.scalar(sum);
}

/// One element, or the aligned four that start at it.
Value MatrixProduct::read(const Access &access, Extent offset, Type type,
                          bool asVector) {
  Type element = access.elementType, word = b.getI32Type();
  int64_t bits = element.getIntOrFloatBitWidth();
  if (!asVector)
    return b.scalar(shader.load(access.buffer, element, offset)).to(type);
  if (bits >= 32 || element == type)
    return b
        .scalar(shader.load(access.buffer, vectorType.clone(element),
                            offset / kLanes))
        .to(type);

  // Every device can read whole words.
  Value words =
      shader.load(access.buffer, bits == 8 ? word : VectorType::get(2, word),
                  offset / kLanes);
  Scalar extended = b.scalar(gather([&](int64_t lane) {
    Scalar x = b.scalar(bits == 8 ? words : getLane(words, lane / 2));
    return x.apply<arith::ShLIOp>(x.like(32 - bits - lane * bits % 32))
        .apply<arith::ShRSIOp>(x.like(32 - bits));
  }));
  return (isa<FloatType>(element) ? widenBits(b, extended, element) : extended)
      .to(type);
}

Value MatrixProduct::readLhs(const Shape &row, Extent k, Type type,
                             bool asVector) {
  Shape position = extend(row, 0, k);
  Value inside = b.isLess(k, depth);
  if (op.getPadded())
    for (auto [expr, size] : llvm::zip_equal(op.getLhsMap().getResults(),
                                             getSizes(b, op.getLhs()))) {
      if (auto loop = dyn_cast<AffineDimExpr>(expr);
          loop && sizes[loop.getPosition()].isSameAs(size))
        continue;
      Extent index =
          LinearForm::of(expr, sizes.size())->evaluate(position, symbols);
      inside = b.both(inside, b.isInside(index, size));
    }
  Value value =
      read(lhs, b.select(inside, lhs.at(position), 0), type, asVector);
  return shader.choose(inside, value, b.constant(value.getType(), 0));
}

Value MatrixProduct::readLhs(const Shape &row, Extent k, Type type) {
  bool isWritten =
      op->getParentOfType<FuncOp>().isWritten(cast<BlockArgument>(lhs.buffer));
  if (!isWritten && hasVectors(lhs, op.getDepthLoop(), sizes.back()))
    return readLhs(row, k, type, /*asVector=*/true);
  return gather(
      [&](int64_t lane) { return readLhs(row, k + lane, type, false); });
}

Value MatrixProduct::readFourWeights(Extent batch, Extent column, Extent k,
                                     Extent sum, Type type) {
  std::optional<int64_t> panel = op.getPanel();
  Shape position = getRowPosition(batch, 0);
  // In packed weights, `k` runs over window and depth alike.
  auto locate = [&](Extent at) {
    if (!panel)
      return rhs.at(extend(position, at, k));
    return rhs.at(position) +
           ((at / *panel * depth + k) * sums + sum) * *panel + at % *panel;
  };
  // Clamping keeps an overhanging tile's reads within the operand.
  if (panel ? *panel % kLanes == 0
            : hasVectors(rhs, op.getColumnLoop(), columns))
    return read(rhs, locate(min(column, (columns - 1) / kLanes * kLanes)), type,
                /*asVector=*/true);
  return gather([&](int64_t lane) {
    return read(rhs, locate(min(column + lane, columns - 1)), type, false);
  });
}

Values MatrixProduct::readBlocks(Extent batch, Extent column, Extent k,
                                 Extent sum, int64_t count) {
  BlocksAttr format = op.getBlocksAttr();
  int64_t panel = *op.getPanel(), width = sums * panel,
          block = sizes.back().getStatic();
  column = min(column, (columns - 1) / kLanes * kLanes);
  Extent lane = sum * panel + column % panel;
  Extent start = rhs.at(getRowPosition(batch, 0)) +
                 (column / panel * (depth / block) + k / block) *
                     format.getWords(width, block);
  // The four elements of `type` that are `lane` into those at the word `first`.
  auto readFour = [&](Extent first, Type element, Type type) {
    int64_t perWord = 32 / element.getIntOrFloatBitWidth();
    Access access{rhs.buffer, element, 0, {}};
    Extent offset = (start + first) * perWord + lane;
    if (format.getHeaderWords(width) * perWord % kLanes == 0)
      return b.scalar(read(access, offset, type, /*asVector=*/true));
    return b.scalar(gather(
        [&](int64_t i) { return read(access, offset + i, type, false); }));
  };
  Type word = b.getI32Type();
  Scalar scales = readFour(0, format.getScale(), sumType);
  Scalar zeros = b.constant(vectorType.clone(word), format.getZeroPoint());
  if (format.storesZeroPoints())
    zeros = readFour(format.getScaleWords(width), b.getI8Type(), word) &
            zeros.like(UINT8_MAX);
  Scalar words = readFour(format.getHeaderWords(width) +
                              k % block / format.getDepthsPerWord() * width,
                          word, word);
  Values weights;
  for (int64_t i = 0; i < count; ++i) {
    Value shift = b.index(format.getShift(count == 1 ? k : Extent(i))).to(word);
    Scalar q = words.apply<arith::ShRUIOp>(
        b.createOrFold<vector::BroadcastOp>(words.getType(), shift));
    q = (q & q.like(llvm::maxUIntN(format.getBits()))) - zeros;
    weights.push_back(b.scalar(arith::SIToFPOp::create(b, vectorType, q)) *
                      scales);
  }
  return weights;
}

int64_t MatrixProduct::getRun() {
  return op.getBlocks() ? op.getBlocksAttr().getDepthsPerWord() : kLanes;
}

Values MatrixProduct::readRhs(Extent batch, Extent column, Extent k, Extent sum,
                              Type type, int64_t count) {
  bool isWhole = (depth % count).is(0);
  Extent first = min(k, depth - count);
  Values weights;
  if (op.getBlocks())
    weights = readBlocks(batch, column, first, sum, count);
  for (int64_t i = weights.size(); i < count; ++i)
    weights.push_back(readFourWeights(
        batch, column, isWhole ? first + i : min(k + i, depth - 1), sum, type));
  for (auto [i, weight] : llvm::enumerate(weights)) {
    weight = b.scalar(weight).to(type);
    weight = shader.choose(b.isLess(isWhole ? k : k + i, depth), weight,
                           b.constant(weight.getType(), 0));
  }
  return weights;
}

Value MatrixProduct::getPartsBuffer(Extent parts) {
  Extent bytes = parts * sums * batches * rows * columns * getBytes(sumType);
  return shader.getParts(b.select(b.isLess(1, parts), bytes, 0), mostPartBytes);
}

Split MatrixProduct::split(Extent groups, int64_t points, int64_t fill,
                           int64_t step) {
  Extent parts = shader.countParts(groups, fill, depth);
  if (parts.is(1))
    return {1, depth, {}};
  mostPartBytes =
      std::max(mostPartBytes, fill * points * sums * getBytes(sumType));
  return {parts, roundUp(ceilDiv(depth, parts), step), getPartsBuffer(parts)};
}

Values MatrixProduct::emitPart(const Split &split, Extent first, int64_t step,
                               ValueRange initial,
                               function_ref<Values(Extent, Values)> body) {
  // The minimum shows later passes that the loop is short.
  Extent end = min(split.span, depth);
  if (depth.getStaticOr(INT32_MAX) <= kLongestSerialSum)
    return b.emitFor(first, end, step, initial, body);
  return emitSum(b, first, end, step, initial, body);
}

Extent MatrixProduct::locatePart(Extent part, int64_t sum, Extent point) {
  return (part * sums + sum) * (batches * rows * columns) + point;
}

void MatrixProduct::emitTail(Extent batch, Extent row, Extent column,
                             Values arguments) {
  Shape position = getRowPosition(batch, row);
  position.push_back(column);
  SmallVector<AffineMap> maps = cast<TailOpInterface>(*op).getTailMapsArray();
  const AffineMap *map = maps.begin();
  for (Value input : op.getTailInputs())
    arguments.push_back(
        shader.load(Access::of(b, input, *map++, symbols), position));
  Values results =
      shader.inlineBlock(op.getTail().front(), arguments, position);
  for (auto [result, output] : llvm::zip_equal(results, op.getOutputs()))
    shader.store(result, Access::of(b, output, *map++, symbols), position);
}

void MatrixProduct::finish(const Split &split, Extent part, Extent batch,
                           Extent row, Extent column, const Values &totals) {
  auto storePart = [&] {
    Extent point = (batch * rows + row) * columns + column;
    for (auto [sum, total] : llvm::enumerate(totals))
      shader.store(total, split.buffer, locatePart(part, sum, point));
  };
  b.emitIf(b.both(b.isLess(row, rows), b.isLess(column, columns)), [&] {
    b.emitIf(b.isLess(1, split.parts), storePart,
             [&] { emitTail(batch, row, column, totals); });
  });
}

void MatrixProduct::join(Extent parts) {
  constexpr int64_t threads = GpuAttr::kPortableInvocations;
  if (mostPartBytes == 0)
    return;
  b.emitIf(b.isLess(1, parts), [&] {
    Value buffer = getPartsBuffer(parts);
    Extent points = batches * rows * columns;
    auto addParts = [&](Extent point) {
      Values totals = b.emitFor(
          0, min(parts, countMostParts(INT32_MAX)), 1,
          Values(sums, b.constant(sumType, 0)), [&](Extent part, Values now) {
            for (auto [sum, total] : llvm::enumerate(now))
              total = b.scalar(total) +
                      b.scalar(shader.load(buffer, sumType,
                                           locatePart(part, sum, point)));
            return now;
          });
      Shape at = delinearize(point, {batches, rows, columns});
      emitTail(at[0], at[1], at[2], totals);
    };
    shader.launch("join", ceilDiv(points, threads), threads,
                  [&](Extent group, Extent thread) {
                    Extent point = group * threads + thread;
                    b.emitIf(b.isLess(point, points), [&] { addParts(point); });
                  });
  });
}

} // namespace mlir::nn::kernel
