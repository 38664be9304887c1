#include "nn/Codegen/Common/KernelOps.h"

#include "nn/Codegen/Common/Access.h"
#include "nn/Codegen/Common/Passes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn::kernel;

#include "nn/Codegen/Common/KernelDialect.cpp.inc"
#include "nn/Codegen/Common/KernelEnums.cpp.inc"
#include "nn/Codegen/Common/KernelInterfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "nn/Codegen/Common/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "nn/Codegen/Common/KernelOps.cpp.inc"

void KernelDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "nn/Codegen/Common/KernelOps.cpp.inc"
      >();
}

int64_t nn::kernel::getStorageBytes(Type elementType) {
  if (elementType.isIndex())
    return 8;
  return llvm::PowerOf2Ceil(
      llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8));
}

FailureOr<nn::Target> nn::kernel::lookupTargetFor(Operation *op, StringRef name,
                                                  StringRef cpu) {
  llvm::Expected<Target> target = lookupTarget(name, cpu);
  if (!target)
    return emitError(op->getLoc(), toString(target.takeError()));
  return *target;
}

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void getMemRefEffects(DestinationStyleOpInterface op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

void ContractOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}
void WinogradInputOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}
void WinogradOutputOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}

LogicalResult nn::kernel::verifyTail(Operation *operation) {
  auto op = cast<TailOpInterface>(operation);
  Values operands = op.getTailInputs();
  llvm::append_range(operands, op.getOutputs());
  SmallVector<AffineMap> maps = op.getTailMapsArray();
  if (maps.size() != operands.size())
    return op.emitOpError("has ") << maps.size() << " tail maps for "
                                  << operands.size() << " tail operands";
  for (auto [map, operand] : llvm::zip_equal(maps, operands))
    if (map.getNumResults() != cast<ShapedType>(operand.getType()).getRank() ||
        map.getNumSymbols() > op.getSymbols().size() || !isLinear(map))
      return op.emitOpError("cannot index ")
             << operand.getType() << " with " << AffineMapAttr::get(map);

  Block &tail = op.getTail().front();
  if (tail.getNumArguments() <= op.getTailInputs().size() || tail.empty())
    return op.emitOpError("needs a tail that takes at least one sum");
  SmallVector<Type> types(
      ValueRange(tail.getArguments()).drop_front(op.getNumSums()).getTypes());
  llvm::append_range(types, tail.back().getOperandTypes());
  auto elements = llvm::map_to_vector(operands, [](Value operand) {
    return cast<ShapedType>(operand.getType()).getElementType();
  });
  if (types != elements)
    return op.emitOpError("has a tail on ")
           << types << " for operands of " << elements;
  return success();
}

LogicalResult ContractOp::verify() {
  size_t loops = getSizes().size();
  if (loops < getColumnLoop() + 2)
    return emitOpError("has only ") << loops << " loops";
  for (AffineMap map : {getLhsMap(), getRhsMap()})
    if (map.getNumDims() != loops || !isLinear(map))
      return emitOpError("needs linear maps from ")
             << loops << " loops, got " << AffineMapAttr::get(map);
  int64_t packedAxes = getPanel() ? loops - getColumnLoop() + 3 : 0;
  if (getLhsMap().getNumResults() != getLhs().getType().getRank() ||
      getRhsMap().getNumResults() + packedAxes != getRhs().getType().getRank())
    return emitOpError("has maps that do not fit ")
           << getLhs().getType() << " and " << getRhs().getType();
  return success();
}

OpFoldResult OffsetOp::fold(FoldAdaptor) {
  return matchPattern(getBytes(), m_Zero()) ? getBuffer() : Value();
}

LogicalResult ViewOp::verify() {
  MemRefType type = getType();
  bool unsized = type.getRank() == 1 && getDynamicSizes().empty();
  if (!type.getLayout().isIdentity() ||
      (!unsized && getDynamicSizes().size() != type.getNumDynamicDims()))
    return emitOpError("cannot make ")
           << type << " from " << getDynamicSizes().size() << " sizes";
  return success();
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getKernelAttr());
  if (!callee ||
      !llvm::equal(callee.getArgumentTypes(), getArguments().getTypes()))
    return emitOpError("finds no kernel ")
           << getKernelAttr() << " that takes its arguments";
  return success();
}
