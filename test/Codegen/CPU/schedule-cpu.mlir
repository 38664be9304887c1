// RUN: nn-opt %s --nnk-set-target=target=x86-64-v3 --nnk-schedule-cpu | FileCheck %s
// RUN: nn-opt %s --nnk-set-target=target=vulkan --nnk-schedule-cpu | not grep register_tile

#rows = affine_map<(m, n, k) -> (m, k)>
#packed = affine_map<(m, n, k) -> ()>
#same = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @small
// CHECK: #nnk.register_tile<rows = 6, panel = 16, block = 8>
func.func @small(%x: tensor<100x64xf32>, %w: tensor<2x64x1x16x1xf32>, %y: tensor<100x32xf32>) {
  %m = arith.constant 100 : index
  %n = arith.constant 32 : index
  %k = arith.constant 64 : index
  %0 = nnk.contract[%m, %n, %k] %x, %w : tensor<100x64xf32>, tensor<2x64x1x16x1xf32>
      outs(%y : tensor<100x32xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 16} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<100x32xf32>
  return
}

// One row needs four panels for enough independent sums.
// CHECK-LABEL: @one_row
// CHECK: #nnk.register_tile<rows = 6, panel = 16, block = 8, spread = 4>
func.func @one_row(%x: tensor<1x64xf32>, %w: tensor<8x64x1x16x1xf32>, %y: tensor<1x128xf32>) {
  %m = arith.constant 1 : index
  %n = arith.constant 128 : index
  %k = arith.constant 64 : index
  %0 = nnk.contract[%m, %n, %k] %x, %w : tensor<1x64xf32>, tensor<8x64x1x16x1xf32>
      outs(%y : tensor<1x128xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 16} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<1x128xf32>
  return
}

// A panel of 512 KB goes in four parts.
// CHECK-LABEL: @deep
// CHECK: #nnk.register_tile<rows = 6, panel = 16, block = 32, part = 2048, prefetch = true>
func.func @deep(%x: tensor<100x8192xf32>, %w: tensor<2x8192x1x16x1xf32>, %y: tensor<100x32xf32>) {
  %m = arith.constant 100 : index
  %n = arith.constant 32 : index
  %k = arith.constant 8192 : index
  %0 = nnk.contract[%m, %n, %k] %x, %w : tensor<100x8192xf32>, tensor<2x8192x1x16x1xf32>
      outs(%y : tensor<100x32xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 16} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<100x32xf32>
  return
}

// CHECK-LABEL: @generic
// CHECK: #nnk.vector_loop<lanes = 8>
func.func @generic(%x: tensor<8x8xf32>) {
  %0 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  return
}
