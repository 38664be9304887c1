// RUN: nn-opt %s --nnk-set-target=target=vulkan --nnk-schedule-gpu | FileCheck %s
// RUN: nn-opt %s --nnk-set-target --nnk-schedule-gpu | not grep 'nnk[.]workgroup'

#rows = affine_map<(m, n, k) -> (m, k)>
#packed = affine_map<(m, n, k) -> ()>
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @large
// CHECK: #nnk.workgroup_tiles<tiles = [#nnk.workgroup_tile<invocations = 128, across = 16, rows = 8, depth = 16,
// CHECK-SAME: fill = 256>], invocations = 128, across = 8, fill = 256>
func.func @large(%x: tensor<4096x64xf32>, %w: tensor<4x64x1x64x1xf32>, %y: tensor<4096x256xf32>) {
  %m = arith.constant 4096 : index
  %n = arith.constant 256 : index
  %k = arith.constant 64 : index
  %0 = nnk.contract[%m, %n, %k] %x, %w : tensor<4096x64xf32>, tensor<4x64x1x64x1xf32>
      outs(%y : tensor<4096x256xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 64} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4096x256xf32>
  return
}

// Lower tiles make more workgroups.
// CHECK-LABEL: @small
// CHECK: across = 16, rows = 4,
func.func @small(%x: tensor<256x64xf32>, %w: tensor<1x64x1x64x1xf32>, %y: tensor<256x64xf32>) {
  %m = arith.constant 256 : index
  %n = arith.constant 64 : index
  %k = arith.constant 64 : index
  %0 = nnk.contract[%m, %n, %k] %x, %w : tensor<256x64xf32>, tensor<1x64x1x64x1xf32>
      outs(%y : tensor<256x64xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 64} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<256x64xf32>
  return
}

// A short row needs no more than a subgroup.
// CHECK-LABEL: @generics
// CHECK: #nnk.workgroup<invocations = 128>
// CHECK: #nnk.workgroup<invocations = 32>
func.func @generics(%x: tensor<8x8xf32>, %start: tensor<8xf32>) {
  %0 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  %1 = linalg.generic {indexing_maps = [#same, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<8x8xf32>) outs(%start : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = arith.addf %in, %out : f32
    linalg.yield %value : f32
  } -> tensor<8xf32>
  return
}
