// RUN: nn-opt %s --nnk-form-kernels | FileCheck %s
// RUN: nn-opt %s --nnk-form-kernels=group-rows=false | FileCheck %s --check-prefix=APART

#rows = affine_map<(m, n, k) -> (m, k)>
#columns = affine_map<(m, n, k) -> (k, n)>
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>

// CHECK-LABEL: @product
// CHECK: %[[FLOPS:.*]] = arith.constant 1024 : index
// CHECK: %[[Y:.*]] = nnk.kernel flops %[[FLOPS]] {
// CHECK-NEXT: nnk.contract
// CHECK: return %[[Y]]
func.func @product(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %n = arith.constant 8 : index
  %0 = nnk.contract[%n, %n, %n] %x, %x : tensor<8x8xf32>, tensor<8x8xf32>
      outs(%x : tensor<8x8xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #columns, tail_maps = [#same]} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// The second op reads each row's own sum, and the third needs them all.
// CHECK-LABEL: @rows
// CHECK: %[[FIRST:.*]]:2 = nnk.kernel flops %{{.*}} rows 1 {
// CHECK: arith.addf
// CHECK-NOT: nnk.kernel
// CHECK: math.exp
// CHECK: nnk.kernel flops %{{[a-z0-9_]*}} {
// CHECK-NEXT: ins(%[[FIRST]]#0 :
// APART-LABEL: @rows
// APART-COUNT-3: nnk.kernel flops %{{[a-z0-9_]*}} {
func.func @rows(%x: tensor<8x8xf32>, %start: tensor<8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %0 = linalg.generic {indexing_maps = [#same, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<8x8xf32>) outs(%start : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = arith.addf %in, %out : f32
    linalg.yield %value : f32
  } -> tensor<8xf32>
  %1 = linalg.generic {indexing_maps = [#row, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<8xf32>) outs(%x : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  %2 = linalg.generic {indexing_maps = [#column, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<8xf32>) outs(%x : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.tanh %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  return %1, %2 : tensor<8x8xf32>, tensor<8x8xf32>
}

// CHECK-LABEL: nnk.host run
// CHECK: nnk.kernel
// CHECK-NEXT: scf.for
nnk.host run @nn_model_run {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = nnk.input_dim 0
  %buffer = nnk.base output
  %view = nnk.view %buffer[%n] : memref<?xindex>
  scf.for %i = %zero to %n step %one {
    memref.store %i, %view[%i] : memref<?xindex>
  }
  nnk.return
}
