// The verifiers of the host program.

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/IR/Matchers.h"

namespace mlir::nn::kernel {

StringRef HostOp::getEntryName(HostKind kind) {
  return kind == HostKind::Run ? "nn_model_run" : "nn_model_shapes";
}

HostOp HostOp::find(Operation *module, HostKind kind) {
  return dyn_cast_or_null<HostOp>(
      SymbolTable::lookupSymbolIn(module, getEntryName(kind)));
}

HostOp HostOp::require(Operation *module, HostKind kind) {
  HostOp host = find(module, kind);
  if (host && !host.getOps<CallOp>().empty()) {
    host.emitOpError("is in parts already; only --nnk-lower-host takes those");
    return nullptr;
  }
  if (host && host.getBody().hasOneBlock())
    return host;
  mlir::emitError(module->getLoc(), "expected an 'nnk.host ")
      << stringifyHostKind(kind) << "' of one block, as --"
      << (kind == HostKind::Run ? "nnk-bufferize" : "nnk-split-shapes")
      << " makes it";
  return nullptr;
}

LogicalResult HostOp::verify() {
  bool hasEntryName = llvm::is_contained(
      {getEntryName(HostKind::Run), getEntryName(HostKind::Shapes)},
      getSymName());
  if (getPart() ? hasEntryName : getSymName() != getEntryName(getKind()))
    return emitOpError("must be named @")
           << getEntryName(getKind()) << " unless it is a part";
  return success();
}

static bool isWithin(Operation *op, HostKind kind) {
  auto host = op->getParentOfType<HostOp>();
  return host && host.getKind() == kind;
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<HostOp>(*this, getCalleeAttr());
  if (!callee || !callee.getPart() || !isWithin(*this, callee.getKind()) ||
      (*this)->getParentOfType<HostOp>().getPart())
    return emitOpError("must go from an entry point to a part of its kind");
  return success();
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!isWithin(*this, HostKind::Run))
    return emitOpError("must be in an 'nnk.host run'");
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getKernelAttr());
  if (!callee ||
      !llvm::equal(callee.getArgumentTypes(), getArguments().getTypes()))
    return emitOpError("finds no kernel ")
           << getKernelAttr() << " that takes its arguments";
  return success();
}

/// The extents of the model's "nn.inputs" or "nn.outputs", if it has them.
static std::optional<size_t> countExtents(Operation *op, StringRef name) {
  auto entries =
      op->getParentOfType<ModuleOp>()->getAttrOfType<ArrayAttr>(name);
  if (!entries)
    return std::nullopt;
  size_t count = 0;
  for (Attribute entry : entries)
    entry.walk([&](RankedTensorType type) { count += type.getRank(); });
  return count;
}

LogicalResult BaseOp::verify() {
  if (getKind() == BaseKind::Context && (*this)->getParentOfType<FuncOp>())
    return success();
  if (!isWithin(*this, HostKind::Run))
    return emitOpError(
        "must be in an 'nnk.host run', unless it gives a kernel the context");
  uint64_t count = 1;
  if (getKind() == BaseKind::Input || getKind() == BaseKind::Output) {
    auto entries =
        (*this)->getParentOfType<ModuleOp>()->getAttrOfType<ArrayAttr>(
            getKind() == BaseKind::Input ? "nn.inputs" : "nn.outputs");
    count = entries ? entries.size() : INT32_MAX;
  }
  if (getPosition() >= count)
    return emitOpError("has the position ")
           << getPosition() << " among " << count;
  return success();
}

LogicalResult InputDimOp::verify() {
  if (!(*this)->getParentOfType<HostOp>())
    return emitOpError("must be in an nnk.host");
  std::optional<size_t> count = countExtents(*this, "nn.inputs");
  if (count && getPosition() >= *count)
    return emitOpError("has the position ")
           << getPosition() << " among " << *count;
  return success();
}

LogicalResult ShapesOp::verify() {
  if (!isa<HostOp>((*this)->getParentOp()))
    return emitOpError("must be at the top of an nnk.host");
  std::optional<size_t> count = countExtents(*this, "nn.outputs");
  if (count && getOutputDims().size() != *count)
    return emitOpError("reports ")
           << getOutputDims().size() << " extents, and the outputs have "
           << *count;
  return success();
}

static LogicalResult verifyIsHostsOwn(Operation *op) {
  if (!isWithin(op, HostKind::Run) || op->getParentOfType<KernelOp>())
    return op->emitOpError("must be in an 'nnk.host run', and in no kernel");
  return success();
}

LogicalResult ReserveOp::verify() { return verifyIsHostsOwn(*this); }
LogicalResult ReleaseOp::verify() { return verifyIsHostsOwn(*this); }
LogicalResult SeedOp::verify() { return verifyIsHostsOwn(*this); }

LogicalResult ReportOp::verify() {
  if (failed(verifyIsHostsOwn(*this)))
    return failure();
  auto entries = (*this)->getParentOfType<ModuleOp>()->getAttrOfType<ArrayAttr>(
      "nn.outputs");
  if (!entries)
    return success();
  std::optional<size_t> rank;
  if (getPosition() < entries.size())
    entries[getPosition()].walk(
        [&](RankedTensorType type) { rank = type.getRank(); });
  if (rank != getDims().size())
    return emitOpError("finds no output ")
           << getPosition() << " of rank " << getDims().size();
  return success();
}

LogicalResult WeightsOp::verify() {
  ShapedType type = getValue().getShapedType();
  if (type.getRank() != 1 || !type.getElementType().isInteger(8))
    return emitOpError("needs a vector of bytes, got ") << type;
  if (!llvm::hasSingleElement((*this)->getBlock()->getOps<WeightsOp>()))
    return emitOpError("must be the only one in its module");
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

} // namespace mlir::nn::kernel
