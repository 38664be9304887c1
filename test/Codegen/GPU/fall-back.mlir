// RUN: nn-opt %s --nnk-set-target=target=webgpu,wasm32 --nnk-schedule-gpu --nnk-fall-back | FileCheck %s
// RUN: nn-opt %s --nnk-set-target=target=webgpu --nnk-schedule-gpu --nnk-fall-back | FileCheck %s --check-prefix=GPU

// CHECK-NOT: nnk.target
// CHECK: linalg.generic
// CHECK-NOT: nnk.schedule

// GPU: nnk.target
// GPU: nnk.schedule
func.func @f(%x: memref<8xf32>, %value: f32) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : memref<8xf32>) {
  ^bb0(%out: f32):
    linalg.yield %value : f32
  }
  return
}
