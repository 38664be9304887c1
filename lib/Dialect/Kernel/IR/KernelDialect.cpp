// The dialect, and the attributes that it puts on other ops.

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "nn/Dialect/NN/IR/NNDialect.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn::kernel;

#include "nn/Dialect/Kernel/IR/KernelDialect.cpp.inc"
#include "nn/Dialect/Kernel/IR/KernelEnums.cpp.inc"
#include "nn/Dialect/Kernel/IR/KernelInterfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "nn/Dialect/Kernel/IR/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "nn/Dialect/Kernel/IR/KernelOps.cpp.inc"

void KernelDialect::initialize() {
  registerAttributes();
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "nn/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
}

/// Whether `schedule` is of a kind that `op` takes on `unit`, which may be
/// null.
static bool fits(Attribute schedule, Operation *op, Attribute unit) {
  bool isForGpu = isa<WorkgroupAttr, WorkgroupTilesAttr>(schedule);
  if (unit && isa<GpuAttr>(unit) != isForGpu)
    return false;
  if (auto group = dyn_cast<WorkgroupAttr>(schedule)) {
    if (isa<ContractOp>(op))
      return isa<scf::ForOp>(op->getParentOp());
    if (group.getInvocations() > GpuAttr::kPortableInvocations)
      return false;
  }
  if (isa<AttendOp>(op))
    return isa<ScoreTileAttr, WorkgroupAttr>(schedule);
  auto contract = dyn_cast<ContractOp>(op);
  if (!contract)
    return isa<linalg::GenericOp>(op) &&
           isa<VectorLoopAttr, WorkgroupAttr>(schedule);
  return contract.isDepthwise()
             ? isa<PixelRunAttr>(schedule)
             : isa<RegisterTileAttr, WorkgroupTilesAttr>(schedule);
}

LogicalResult
KernelDialect::verifyOperationAttribute(Operation *op,
                                        NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  if (attribute.getName() == TargetAttr::kName) {
    if (isa<ModuleOp>(op) && isa<TargetAttr>(value))
      return success();
    return op->emitError("'nnk.target' must be an #nnk.target on a module");
  }
  if (attribute.getName() == variantAttrName && isa<StringAttr>(value))
    return success();
  if (attribute.getName() == matrixAttrName && isa<MatrixAttr>(value))
    return success();
  if (attribute.getName() != scheduleAttrName)
    return op->emitError("unknown attribute ") << attribute.getName();
  auto module = op->getParentOfType<ModuleOp>();
  auto target =
      module ? module->getAttrOfType<TargetAttr>(TargetAttr::kName) : nullptr;
  // Other verifiers come later, so the op may be malformed.
  if (auto contract = dyn_cast<ContractOp>(op);
      contract && failed(contract.verifyInvariantsImpl()))
    return failure();
  if (!fits(value, op, target ? target.getUnit() : nullptr))
    return op->emitOpError("cannot take the schedule ")
           << value << " on this target";
  return success();
}

LogicalResult
KernelDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned index,
                                        NamedAttribute attribute) {
  auto kernel = dyn_cast<FuncOp>(op);
  if (attribute.getName() != FuncOp::kWrittenAttr)
    return op->emitError("unknown attribute ") << attribute.getName();
  if (!kernel || !isa<UnitAttr>(attribute.getValue()) ||
      !isa<BufferType>(kernel.getArgumentTypes()[index]))
    return op->emitError(
        "'nnk.written' is a flag on a buffer that an nnk.func takes");
  return success();
}
