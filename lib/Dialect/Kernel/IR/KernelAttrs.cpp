// Targets and schedules. A schedule that verifies may be slow, but never wrong.

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {

/// In the order of the enumerators.
static ArrayRef<StringLiteral> getKeywords(Architecture) {
  static constexpr StringLiteral keywords[] = {"x86", "aarch64", "wasm32"};
  return keywords;
}

static ArrayRef<StringLiteral> getKeywords(IntegerDot) {
  static constexpr StringLiteral keywords[] = {
      "none", "pairs", "unsigned_quads", "signed_quads", "signed_blocks"};
  return keywords;
}

template <typename Enum>
static StringRef getKeyword(Enum value) {
  return getKeywords(value)[static_cast<size_t>(value)];
}

template <typename Enum>
static FailureOr<Enum> parseKeyword(AsmParser &parser) {
  ArrayRef<StringLiteral> keywords = getKeywords(Enum());
  for (auto [index, keyword] : llvm::enumerate(keywords))
    if (succeeded(parser.parseOptionalKeyword(keyword)))
      return static_cast<Enum>(index);
  return parser.emitError(parser.getCurrentLocation(), "expected one of: ")
         << llvm::join(keywords, ", ");
}

} // namespace mlir::nn::kernel

#define GET_ATTRDEF_CLASSES
#include "nn/Dialect/Kernel/IR/KernelAttrs.cpp.inc"

namespace mlir::nn::kernel {

void KernelDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "nn/Dialect/Kernel/IR/KernelAttrs.cpp.inc"
      >();
}

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

namespace {
/// What one number of an attribute may be.
struct Bound {
  StringRef name;
  int64_t value, least, most;
  bool isPowerOfTwo = false;
};
} // namespace

static LogicalResult checkBounds(ErrorEmitter emitError,
                                 ArrayRef<Bound> bounds) {
  for (auto [name, value, least, most, isPowerOfTwo] : bounds)
    if (value < least || value > most ||
        (isPowerOfTwo && !llvm::isPowerOf2_64(value)))
      return emitError() << "'" << name << "' must be "
                         << (isPowerOfTwo ? "a power of two " : "") << "from "
                         << least << " to " << most << ", got " << value;
  return success();
}

constexpr int64_t maxInvocations = 1024;

//===----------------------------------------------------------------------===//
// Targets
//===----------------------------------------------------------------------===//

LogicalResult CpuAttr::verify(ErrorEmitter emitError, Architecture architecture,
                              int64_t vectorBytes, int64_t registers,
                              int64_t tileRows, int64_t tileVectors,
                              int64_t l2Bytes, IntegerDot dot, bool, bool, bool,
                              bool multipliesBFloats, bool multipliesHalves,
                              bool matrixUnit) {
  bool isX86 = architecture == Architecture::X86,
       isArm = architecture == Architecture::AArch64;
  if (dot != IntegerDot::None && !(dot == IntegerDot::Pairs           ? !isArm
                                   : dot == IntegerDot::UnsignedQuads ? isX86
                                                                      : isArm))
    return emitError() << getKeyword(architecture) << " has no dot product of "
                       << getKeyword(dot);
  if ((multipliesBFloats && !isArm && vectorBytes != 64) ||
      (multipliesHalves && !isArm) ||
      (matrixUnit && (vectorBytes != 64 || dot != IntegerDot::UnsignedQuads)))
    return emitError() << getKeyword(architecture)
                       << " has no such unit for narrow floats or matrices";
  return checkBounds(emitError,
                     {{"vector_bytes", vectorBytes, 16, isX86 ? 64 : 16, true},
                      {"registers", registers, 8, 64},
                      {"tile_rows", tileRows, 1, 16},
                      {"tile_vectors", tileVectors, 1, 8},
                      {"l2_bytes", l2Bytes, 1 << 12, int64_t{1} << 32}});
}

int64_t CpuAttr::getLanes(Type element) const {
  return getVectorBytes() / getStorageBytes(element);
}

int64_t CpuAttr::getDotGroup() const {
  switch (getIntegerDot()) {
  case IntegerDot::None:
    return 1;
  case IntegerDot::Pairs:
    return 2;
  case IntegerDot::UnsignedQuads:
  case IntegerDot::SignedQuads:
    return 4;
  case IntegerDot::SignedBlocks:
    return 8;
  }
  llvm_unreachable("all kinds are handled");
}

int64_t CpuAttr::getBFloatGroup() const {
  if (!getMultipliesBfloats())
    return 1;
  return getArchitecture() == Architecture::X86 ? 2 : 4;
}

int64_t CpuAttr::getBlockGroup(int64_t bits) const {
  return hasShortSums() && bits < 8 ? 4 : std::min<int64_t>(getDotGroup(), 4);
}

LogicalResult MatrixAttr::verify(ErrorEmitter emitError, Type operand,
                                 int64_t rows, int64_t columns, int64_t depth,
                                 int64_t subgroup) {
  if (!operand.isF16() && !operand.isSignlessInteger(8))
    return emitError() << "a matrix takes f16 or i8, got " << operand;
  return checkBounds(emitError, {{"rows", rows, 8, 16, true},
                                 {"columns", columns, 8, 16, true},
                                 {"depth", depth, 8, 32, true},
                                 {"subgroup", subgroup, 8, 64, true}});
}

LogicalResult GpuAttr::verify(ErrorEmitter emitError, int64_t invocations,
                              int64_t tileRows, int64_t tileAcross,
                              int64_t tileDepth, int64_t fewGroups,
                              int64_t largeInvocations, ArrayAttr matrices) {
  if (matrices && !llvm::all_of(matrices, llvm::IsaPred<MatrixAttr>))
    return emitError() << "'matrices' must be a list of #nnk.matrix";
  return checkBounds(
      emitError, {{"invocations", invocations, 32, kPortableInvocations, true},
                  {"tile_rows", tileRows, 1, 16, true},
                  {"tile_across", tileAcross, 8, invocations / 2, true},
                  {"tile_depth", tileDepth, kLanes, 64, true},
                  {"few_groups", fewGroups, 0, 1 << 12},
                  {"large_invocations", largeInvocations, 0, maxInvocations}});
}

static GpuAttr describeGpu(MLIRContext *context, const Workgroup &group) {
  Builder b(context);
  SmallVector<Attribute> matrices;
  for (MatrixShape shape : group.matrices)
    matrices.push_back(MatrixAttr::get(
        context, shape.isInteger ? Type(b.getI8Type()) : b.getF16Type(),
        shape.rows, shape.columns, shape.depth, shape.subgroup));
  return GpuAttr::get(context, group.invocations, group.tileRows,
                      group.tileVectors, group.tileDepth, group.fewGroups,
                      group.largeInvocations,
                      matrices.empty() ? nullptr : b.getArrayAttr(matrices));
}

TargetAttr TargetAttr::get(MLIRContext *context, const Target &target,
                           StringRef processor) {
  Attribute unit;
  if (target.isGpu())
    unit = describeGpu(context, target.workgroup);
  else
    unit = CpuAttr::get(context, target.architecture, target.vectorBytes,
                        target.vectorRegisters, target.tileRows,
                        target.tileVectors, target.l2Bytes, target.integerDot,
                        target.multipliesByLane, target.hasPrefetch,
                        target.convertsHalves, target.multipliesBFloats,
                        target.multipliesHalves, target.hasMatrixUnit);
  return get(context, target.name, processor, unit, "");
}

Type TargetAttr::getOperandType() const {
  CpuAttr cpu = getCpu();
  if (cpu && cpu.getMultipliesBfloats() && getPrecision() == "bf16")
    return BFloat16Type::get(getContext());
  if (cpu && cpu.getMultipliesHalves() && getPrecision() == "f16")
    return Float16Type::get(getContext());
  return {};
}

LogicalResult TargetAttr::verify(ErrorEmitter emitError, StringRef name,
                                 StringRef, Attribute unit,
                                 StringRef precision) {
  if (!llvm::is_contained<StringRef>({"", "bf16", "f16"}, precision))
    return emitError() << "the precision must be bf16 or f16, not '"
                       << precision << "'";
  if (namesGpu(name) ? !isa<GpuAttr>(unit) : !isa<CpuAttr>(unit))
    return emitError() << "the unit of '" << name << "' cannot be " << unit;
  return success();
}

TargetAttr TargetAttr::require(Operation *module) {
  auto target = module->getAttrOfType<TargetAttr>(kName);
  if (!target)
    emitError(module->getLoc(),
              "the module has no target; --nnk-set-target gives it one");
  return target;
}

template <typename UnitT>
static UnitT requireUnit(Operation *module, StringRef kind) {
  TargetAttr target = TargetAttr::require(module);
  auto unit = target ? dyn_cast<UnitT>(target.getUnit()) : nullptr;
  if (target && !unit)
    emitError(module->getLoc(), "this pass is for a ")
        << kind << ", and the module's target is '" << target.getName() << "'";
  return unit;
}

CpuAttr TargetAttr::requireCpu(Operation *module) {
  return requireUnit<CpuAttr>(module, "CPU");
}

GpuAttr TargetAttr::requireGpu(Operation *module) {
  return requireUnit<GpuAttr>(module, "GPU");
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

LogicalResult BlocksAttr::verify(ErrorEmitter emitError, int64_t bits,
                                 int64_t group, Type scale, int64_t zeroPoint) {
  if (!isa<BFloat16Type, Float16Type, Float32Type>(scale))
    return emitError() << "scales must be f16, bf16 or f32, got " << scale;
  return checkBounds(emitError, {{"bits", bits, 2, 8, true},
                                 {"group", group, 1, 4, true},
                                 {"zero_point", zeroPoint, -1, UINT8_MAX}});
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

LogicalResult TilingAttr::verify(ErrorEmitter emitError,
                                 ArrayRef<int64_t> sizes, int64_t fuse) {
  if (llvm::any_of(sizes,
                   [](int64_t size) { return size < 0 || size > INT32_MAX; }) ||
      llvm::all_of(sizes, [](int64_t size) { return size == 0; }))
    return emitError()
           << "a tiling needs sizes from 0 to 2^31 - 1, and one above 0";
  return checkBounds(emitError, Bound{"fuse", fuse, 0, 16});
}

LogicalResult RegisterTileAttr::verify(ErrorEmitter emitError, int64_t rows,
                                       int64_t panel, int64_t block,
                                       int64_t part, int64_t spread, bool, bool,
                                       bool, bool) {
  // Between parts, the sums of a whole block wait on the stack.
  return checkBounds(emitError, {{"rows", rows, 1, 16},
                                 {"panel", panel, 1, 256},
                                 {"block", block, 1, part ? 32 : INT32_MAX},
                                 {"part", part, 0, INT32_MAX},
                                 {"spread", spread, 1, 8}});
}

LogicalResult WinogradAxisAttr::verify(ErrorEmitter emitError, int64_t outputs,
                                       int64_t taps, int64_t stride,
                                       int64_t dilation, int64_t before) {
  if (failed(checkBounds(emitError, {{"outputs", outputs, 1, kMostPoints},
                                     {"stride", stride, 1, 4}})))
    return failure();
  return checkBounds(
      emitError, {{"taps", taps, stride, stride * (kMostPoints + 1 - outputs)},
                  {"dilation", dilation, 1, stride == 1 ? 1 << 20 : 1},
                  {"before", before, 0, INT32_MAX}});
}

LogicalResult ScoreTileAttr::verify(ErrorEmitter emitError, int64_t rows,
                                    int64_t vectors, int64_t panels,
                                    int64_t block) {
  return checkBounds(emitError, {{"rows", rows, 1, 16},
                                 {"vectors", vectors, 1, 8},
                                 {"panels", panels, 1, 64},
                                 {"block", block, 1, 1024}});
}

LogicalResult PixelRunAttr::verify(ErrorEmitter emitError, int64_t pixels) {
  return checkBounds(emitError, Bound{"pixels", pixels, 1, 16});
}

LogicalResult VectorLoopAttr::verify(ErrorEmitter emitError, int64_t lanes,
                                     int64_t chains, int64_t chunk) {
  return checkBounds(emitError, {{"lanes", lanes, 2, 64, true},
                                 {"chains", chains, 1, 8},
                                 {"chunk", chunk, lanes, 1 << 30, true}});
}

LogicalResult WorkgroupTileAttr::verify(ErrorEmitter emitError,
                                        int64_t invocations, int64_t across,
                                        int64_t rows, int64_t columns,
                                        int64_t depth, int64_t leastRows,
                                        int64_t fill, MatrixAttr matrix) {
  int64_t member = matrix ? matrix.getSubgroup() : 1;
  return checkBounds(
      emitError,
      {{"invocations", invocations, std::max(member, GpuAttr::kLanes),
        maxInvocations, true},
       {"across", across, 1, invocations / member, true},
       {"rows", rows, 1, 16},
       {"columns", columns, 1, 8},
       {"depth", depth, matrix ? matrix.getDepth() : GpuAttr::kLanes, 64, true},
       {"least_rows", leastRows, 1, INT32_MAX},
       {"fill", fill, 0, 1 << 12}});
}

LogicalResult WorkgroupTilesAttr::verify(ErrorEmitter emitError,
                                         ArrayAttr tiles, int64_t invocations,
                                         int64_t across, int64_t fill) {
  if (!llvm::all_of(tiles, llvm::IsaPred<WorkgroupTileAttr>))
    return emitError() << "'tiles' must be a list of #nnk.workgroup_tile";
  return checkBounds(emitError, {{"invocations", invocations, 1,
                                  GpuAttr::kPortableInvocations, true},
                                 {"across", across, 1, invocations, true},
                                 {"fill", fill, 0, 1 << 12}});
}

LogicalResult WorkgroupAttr::verify(ErrorEmitter emitError, int64_t invocations,
                                    int64_t fill) {
  return checkBounds(emitError,
                     {{"invocations", invocations, 1, maxInvocations, true},
                      {"fill", fill, 0, 1 << 12}});
}

} // namespace mlir::nn::kernel
