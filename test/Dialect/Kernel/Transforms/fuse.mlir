// RUN: nn-opt %s --nnk-fuse | FileCheck %s

#rows = affine_map<(m, n, k) -> (m, k)>
#columns = affine_map<(m, n, k) -> (k, n)>
#same = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @tail
// CHECK: nnk.contract
// CHECK: %[[EXP:.*]] = math.exp
// CHECK: %[[TANH:.*]] = math.tanh %[[EXP]]
// CHECK: nnk.yield %[[TANH]]
// CHECK-NOT: linalg.generic
func.func @tail(%x: tensor<8x8xf32>, %n: index) -> tensor<8x8xf32> {
  %empty = tensor.empty() : tensor<8x8xf32>
  %0 = nnk.contract[%n, %n, %n] %x, %x : tensor<8x8xf32>, tensor<8x8xf32>
      outs(%empty : tensor<8x8xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #columns, tail_maps = [#same]} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<8x8xf32>
  %1 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  %2 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%1 : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.tanh %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

// What is used twice is not computed twice.
// CHECK-LABEL: @shared
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
// CHECK-NOT: math.exp
// CHECK: math.tanh
func.func @shared(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %empty = tensor.empty() : tensor<8x8xf32>
  %0 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  %1 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.tanh %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  return %0, %1 : tensor<8x8xf32>, tensor<8x8xf32>
}
