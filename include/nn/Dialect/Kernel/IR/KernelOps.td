// Every op of the internal dialect.

#ifndef NN_DIALECT_KERNEL_IR_KERNELOPS_TD
#define NN_DIALECT_KERNEL_IR_KERNELOPS_TD

include "nn/Dialect/Kernel/IR/ComputeOps.td"
include "nn/Dialect/Kernel/IR/HostOps.td"
include "nn/Dialect/Kernel/IR/PackedOp.td"
include "nn/Dialect/Kernel/IR/RegionOps.td"

#endif // NN_DIALECT_KERNEL_IR_KERNELOPS_TD
