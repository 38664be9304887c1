// Rewrites that let a shader run on a device with less.

#ifndef NN_LIB_CODEGEN_GPU_FORMS_FORMS_H
#define NN_LIB_CODEGEN_GPU_FORMS_FORMS_H

#include "../PassDetail.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVEnums.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"

namespace mlir::nn::kernel {

/// Leaves no scalars of 8 or 16 bits.
void emulateNarrowTypes(gpu::GPUFuncOp shader);
/// Leaves no scalars of i64.
LogicalResult emulateWideIntegers(gpu::GPUFuncOp shader);
/// Replaces the bindings of tensors, which hold 32-bit elements, by the three
/// that lib/Runtime/Embedded/Vulkan/Plan.c describes. Returns how many went.
int64_t poolBindings(gpu::GPUFuncOp shader);

inline bool isBinding(Value memory) {
  auto type = dyn_cast<MemRefType>(memory.getType());
  auto storage = dyn_cast_if_present<spirv::StorageClassAttr>(
      type ? type.getMemorySpace() : nullptr);
  return storage && storage.getValue() == spirv::StorageClass::StorageBuffer;
}

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_FORMS_FORMS_H
