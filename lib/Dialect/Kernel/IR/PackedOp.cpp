// Verifies `nnk.packed`, and spells it as the recipe that Packing.h follows.

#include "nn/Dialect/Kernel/IR/Packing.h"

#include "nn/Dialect/Kernel/IR/Winograd.h"
#include "nn/Runtime/Packing.h"
#include "nn/Support/Constants.h"

namespace mlir::nn::kernel {

static int64_t getNumber(IntegerAttr number, int64_t absent = 0) {
  return number ? number.getInt() : absent;
}

Packing::Packing(const PackedOp::Properties &properties)
    : op(properties), sizes(op.sizes), panel(getNumber(op.panel)),
      group(getNumber(op.group, 1)), run(getNumber(op.run)),
      excessWords(getNumber(op.excess_words)), block(getNumber(op.block)),
      sourceBits(getNumber(op.source_bits)),
      sourceBlock(getNumber(op.source_block)), element(op.element.getValue()) {
  size_t leadingRank = op.leading_rank.getInt();
  if (sizes.size() < 3 || leadingRank > sizes.size() - 3)
    return;
  leading = sizes.take_front(leadingRank);
  sums = sizes[leadingRank];
  columns = sizes[leadingRank + 1];
  window = sizes.drop_front(leadingRank + 2).drop_back();
  depth = sizes.back();
}

SmallVector<RankedTensorType> Packing::getTypes() const {
  SmallVector<int64_t> shape(leading), taps(window);
  if (op.winograd)
    for (auto [axis, count] : llvm::zip(getWinogradAxes(op.winograd), taps)) {
      shape.push_back(axis.getPoints());
      count = countParts(count, axis.getTaps());
    }
  shape.push_back(countParts(columns, panel));
  shape.append(taps);
  if (op.blocks)
    shape.append(
        {countParts(depth, block), op.blocks.getWords(sums * panel, block)});
  else
    shape.append({countParts(depth, group), sums, panel, group});
  SmallVector<RankedTensorType> types = {RankedTensorType::get(shape, element)};
  if (excessWords)
    types.push_back(RankedTensorType::get(
        excessWords, IntegerType::get(element.getContext(), 32)));
  return types;
}

static ShapedType getSourceType(ArrayAttr sources, size_t index) {
  return cast<ElementsAttr>(sources[index]).getShapedType();
}

SmallVector<int64_t> Packing::getRecipe(ArrayRef<int64_t> from,
                                        ArrayRef<int64_t> to) const {
  Recipe recipe = {};
  llvm::copy(from, recipe.from);
  recipe.to = to.empty() ? 0 : to.front();
  recipe.excessTo = to.empty() ? 0 : to.back();
  recipe.leadingRank = leading.size();
  recipe.windowRank = window.size();
  recipe.sums = sums;
  recipe.columns = columns;
  recipe.depth = depth;
  recipe.panel = panel;
  recipe.group = op.blocks ? op.blocks.getGroup() : group;
  recipe.elementBytes =
      getElementBytes(op.blocks ? op.blocks.getScale() : element);
  if (auto real = dyn_cast<FloatType>(element);
      real && element != getSourceType(op.sources, 0).getElementType())
    recipe.fractionBits = real.getFPMantissaWidth() - 1;
  recipe.run = run;
  recipe.excessWords = excessWords;
  if (op.blocks) {
    recipe.bits = op.blocks.getBits();
    recipe.zeroPoint = op.blocks.getZeroPoint();
    recipe.block = block;
    recipe.sourceBits = sourceBits;
    recipe.sourceBlock = sourceBlock;
  }
  recipe.isWinograd = bool(op.winograd);

  SmallVector<int64_t> words(sizeof recipe / sizeof(int64_t));
  llvm::append_range(words, llvm::concat<const int64_t>(leading, window));
  for (auto strides : op.strides.getAsRange<DenseI64ArrayAttr>())
    llvm::append_range(words, strides.asArrayRef());
  if (op.winograd)
    for (WinogradAxisAttr axis : getWinogradAxes(op.winograd)) {
      words.append({axis.getTaps(), axis.getPoints()});
      Matrix matrix = WinogradMatrices(axis).kernel;
      for (ArrayRef<double> shares : matrix)
        for (double share : shares)
          words.push_back(llvm::bit_cast<int64_t>(share));
    }
  recipe.words = words.size();
  std::memcpy(words.data(), &recipe, sizeof recipe);
  return words;
}

int64_t Packing::follow(char *to, char *excess) const {
  SmallVector<ConstantData, kMostSources> constants;
  SmallVector<const char *> sources;
  for (Attribute source : op.sources)
    sources.push_back(
        constants.emplace_back(ConstantData::get(source)->expand())
            .getBytes()
            .data());
  SmallVector<int64_t> recipe = getRecipe();
  return followRecipe(reinterpret_cast<const Recipe *>(recipe.data()),
                      sources.data(), to, reinterpret_cast<int32_t *>(excess));
}

SmallVector<TypedAttr> Packing::evaluate(TypeRange types) const {
  std::array<AsmResourceBlob, 2> blobs;
  for (auto [blob, type] : llvm::zip(blobs, types))
    blob = allocateBlob(cast<RankedTensorType>(type));
  follow(blobs[0].getMutableData().data(),
         excessWords ? blobs[1].getMutableData().data() : nullptr);
  SmallVector<TypedAttr> constants;
  for (auto [blob, type] : llvm::zip(blobs, types))
    constants.push_back(
        getConstantAttr(cast<RankedTensorType>(type), std::move(blob)));
  return constants;
}

int64_t Packing::countExcessWords() const {
  assert(!excessWords && "there is no room for them");
  return follow(allocateBlob(getTypes()[0]).getMutableData().data(), nullptr);
}

bool Packing::fitsItsForm() const {
  auto hasSources = [&](ArrayRef<Type> elements) {
    return op.sources.size() == elements.size() &&
           llvm::all_of(llvm::seq(elements.size()), [&](size_t i) {
             return getSourceType(op.sources, i).getElementType() ==
                    elements[i];
           });
  };
  Builder b(element.getContext());
  if (bool(op.run) + bool(op.blocks) + bool(op.winograd) > 1 ||
      bool(op.run) != (excessWords > 0) ||
      (!op.blocks && (op.block || op.source_bits || op.source_block)))
    return false;
  if (op.run)
    return llvm::is_contained({1, 2, 4}, run) && group == 4 &&
           sums * panel <= kMostShortSumLanes && excessWords <= INT32_MAX &&
           element.isInteger(8) && hasSources(element);
  if (op.blocks) {
    SmallVector<Type> parts = {b.getI8Type(), op.blocks.getScale()};
    if (op.blocks.storesZeroPoints())
      parts.push_back(b.getI8Type());
    return element.isInteger(32) && group == 1 && hasSources(parts) &&
           llvm::is_contained({2, 4, 8}, sourceBits) &&
           sourceBits <= op.blocks.getBits() && sums * panel % 4 == 0 &&
           block > 0 && block <= INT32_MAX &&
           block % op.blocks.getDepthsPerWord() == 0 && sourceBlock > 0 &&
           (sourceBlock >= depth || sourceBlock % block == 0);
  }
  if (op.winograd)
    return element.isF32() && hasSources(element) && leading.empty() &&
           sums == 1 && group == 1 && op.winograd.size() == window.size() &&
           window.size() <= kMostTransformedAxes &&
           countPoints(getWinogradAxes(op.winograd)) <= kMostBoxPoints;
  return hasSources(element) || (isa<Float16Type, BFloat16Type>(element) &&
                                 hasSources(b.getF32Type()));
}

bool Packing::staysWithin(size_t source) const {
  ArrayRef<int64_t> strides = cast<DenseI64ArrayAttr>(op.strides[source]);
  if (strides.size() != sizes.size() + 1)
    return false;
  double count = getSourceType(op.sources, source).getNumElements(),
         last = strides.front();
  SmallVector<int64_t> extents(sizes);
  if (op.blocks && source == 0)
    count *= 8.0 / sourceBits;
  else if (op.blocks)
    extents.back() = (depth - 1) / sourceBlock + 1;
  for (auto [extent, stride] : llvm::zip(extents, strides.drop_front()))
    last += double(extent - 1) * stride;
  return *llvm::min_element(strides) >= 0 &&
         *llvm::max_element(strides) <= count && last < count;
}

LogicalResult
Packing::verify(function_ref<InFlightDiagnostic()> emitError) const {
  double count = 1;
  for (int64_t size : sizes)
    count *= std::max<int64_t>(size, 0);
  if (!sums || count < 1 || count > 0x1p40)
    return emitError()
           << "needs 'leading_rank' sizes and three more, all above "
              "0, for 2^40 weights at most";
  if (panel < 1 || panel > 256 || !llvm::is_contained({1, 2, 4, 8}, group))
    return emitError()
           << "needs a panel from 1 to 256, and a group of 1, 2, 4 or 8";
  if (!llvm::all_of(op.sources, [](Attribute source) {
        return ConstantData::get(source).has_value();
      }))
    return emitError() << "cannot read the elements of a source";
  if (!fitsItsForm())
    return emitError() << "has sources or attributes that give no packed "
                       << element;
  if (op.strides.size() != op.sources.size() ||
      !llvm::all_of(llvm::seq(op.sources.size()),
                    [&](size_t source) { return staysWithin(source); }))
    return emitError() << "needs, for each source, a start and strides that "
                          "stay within it";
  return success();
}

LogicalResult PackedOp::verify() {
  Packing packing(getProperties());
  if (failed(packing.verify([&] { return emitOpError(); })))
    return failure();
  auto holds = [](Type type, RankedTensorType packed) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return !tensor || (tensor.getElementType() == packed.getElementType() &&
                       tensor.getNumElements() == packed.getNumElements());
  };
  SmallVector<RankedTensorType> types = packing.getTypes();
  if (!llvm::equal(getResultTypes(), types, holds))
    return emitOpError("gives the elements of ") << types;
  return success();
}

} // namespace mlir::nn::kernel
