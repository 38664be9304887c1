// RUN: nn-opt %s --nn-to-spirv | FileCheck %s
// RUN: nn-opt %s --nn-prepare --nn-to-kernels=target=vulkan --nn-to-host --nnk-distribute \
// RUN:   | FileCheck %s --check-prefix=LAUNCH

// With many rows, tiles of both operands pass through workgroup memory as vec4s,
// and each invocation keeps 8 rows by 8 columns. The next tiles are read before
// these are multiplied. Fewer rows, or a lesser device, take other shaders.

// LAUNCH: nnk.fits "tile 128x128"
// LAUNCH:   gpu.launch
// LAUNCH-COUNT-2: memref.alloc() : memref<512xvector<4xf32>, #gpu.address_space<workgroup>>
// LAUNCH:   %{{.*}}:16 = scf.for
// LAUNCH:     gpu.barrier
// LAUNCH-COUNT-4: memref.load {{.*}} : memref<?xvector<4xf32>>
// LAUNCH:     %{{.*}}:16 = scf.for
// LAUNCH-COUNT-64: vector.fma {{.*}} : vector<4xf32>
// LAUNCH-NEXT:  scf.yield
// LAUNCH:     gpu.barrier
// The tail is in the same shader.
// LAUNCH:   arith.negf
// LAUNCH: nnk.variant = "tile 128x128"
// LAUNCH: nnk.variant = "tile 64x64"
// LAUNCH: nnk.variant = "tile 32x64"
// LAUNCH: nnk.variant = "row subgroups"
// LAUNCH: nnk.variant = "row"

// CHECK: spirv.module @{{.*}} Logical GLSL450 requires #spirv.vce<v1.{{[0-3]}}, [Shader, Matrix]
// CHECK-DAG: spirv.GlobalVariable {{.*}}!spirv.array<512 x vector<4xf32>>)>, Workgroup>
// CHECK-DAG: spirv.GlobalVariable @main_arg_0 bind(0, 0) {non_writable} {{.*}}rtarray<vector<4xf32>
// CHECK-DAG: spirv.GlobalVariable @main_arg_3 : {{.*}}PushConstant>
// CHECK: spirv.Load "StorageBuffer" %{{.*}} : vector<4xf32>
// CHECK: spirv.ControlBarrier
// CHECK: spirv.GL.Fma
// CHECK: "LocalSize", 256, 1, 1
func.func @main(%x: tensor<?x256xf32>, %w: tensor<256x512xf32>) -> tensor<?x512xf32> {
  %0 = "nn.matmul"(%x, %w) : (tensor<?x256xf32>, tensor<256x512xf32>) -> tensor<?x512xf32>
  %1 = "nn.neg"(%0) : (tensor<?x512xf32>) -> tensor<?x512xf32>
  return %1 : tensor<?x512xf32>
}
