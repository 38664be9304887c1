// RUN: nn-opt %s --nn-to-spirv | FileCheck %s

// Softmax is one dispatch, with a workgroup for each row. Its invocations share
// both reductions, and see each other's stores.

// CHECK: nn.shaders = [{{.*}}reduce subgroups", {{.*}}optional, {{.*}}reduce", {{.*}}shared_bytes = 1024 : i64}]
// CHECK-DAG: %[[ROWS:.*]] = arith.constant 7 : index
// CHECK: call @nnrt_dispatch(%{{.*}}, %{{.*}}, %[[ROWS]], %{{.*}})
// CHECK: spirv.module
// CHECK-DAG: !spirv.array<128 x f32>)>, Workgroup>
// CHECK-DAG: {coherent}
// CHECK: spirv.GroupNonUniformShuffleXor
// CHECK: spirv.ControlBarrier <Workgroup>, <Workgroup>, <AcquireRelease|UniformMemory|WorkgroupMemory>
// CHECK: spirv.module
// CHECK-NOT: spirv.GroupNonUniform
// CHECK-NOT: spirv.module
func.func @main(%x: tensor<7x1000xf32>) -> tensor<7x1000xf32> {
  %0 = "nn.softmax"(%x) {axis = 1} : (tensor<7x1000xf32>) -> tensor<7x1000xf32>
  return %0 : tensor<7x1000xf32>
}
