// RUN: nn-opt %s --split-input-file --nnk-bufferize --verify-diagnostics | FileCheck %s

#same = affine_map<(i, j) -> (i, j)>

// The first op must not overwrite the input. The second overwrites the first's
// result, which so lives in the caller's buffer from the start.
// CHECK: nn.inputs = [{name = "x", type = tensor<?x8xf32>}]
// CHECK: nnk.host run @nn_model_run
// CHECK-DAG: %[[Y:.*]] = nnk.base output
// CHECK-DAG: %[[X:.*]] = nnk.base input
// CHECK-DAG: %[[N:.*]] = nnk.input_dim 0
// CHECK-NOT: nnk.alloc
// CHECK: nnk.view %[[X]][%[[N]]]
// CHECK-COUNT-3: nnk.view %[[Y]][%[[N]]]
// CHECK: nnk.shapes[%[[N]], %c8
func.func @in_place(%x: tensor<?x8xf32> {nn.name = "x"}) -> tensor<?x8xf32> {
  %zero = arith.constant 0 : index
  %n = tensor.dim %x, %zero : tensor<?x8xf32>
  %empty = tensor.empty(%n) : tensor<?x8xf32>
  %0 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<?x8xf32>) outs(%empty : tensor<?x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  } -> tensor<?x8xf32>
  %1 = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<?x8xf32>) outs(%empty : tensor<?x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.tanh %in : f32
    linalg.yield %value : f32
  } -> tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}

// -----

#same = affine_map<(i, j) -> (i, j)>
#flipped = affine_map<(i, j) -> (j, i)>

// Another row may still need what the second op would overwrite.
// CHECK: nnk.host run
// CHECK: %[[SHARED:.*]] = nnk.alloc
// CHECK: rows 1 {
// CHECK: math.exp
// CHECK: nnk.view %[[SHARED]]
// CHECK-NOT: nnk.view %[[SHARED]]
// CHECK: math.tanh
func.func @across_rows(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %n = arith.constant 0 : index
  %empty = tensor.empty() : tensor<8x8xf32>
  %shared = linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.sqrt %in : f32
    linalg.yield %value : f32
  } -> tensor<8x8xf32>
  %y:2 = nnk.kernel flops %n rows 1 {
    %0 = linalg.generic {indexing_maps = [#flipped, #same],
        iterator_types = ["parallel", "parallel"]}
        ins(%shared : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %value = math.exp %in : f32
      linalg.yield %value : f32
    } -> tensor<8x8xf32>
    %1 = linalg.generic {indexing_maps = [#same, #same],
        iterator_types = ["parallel", "parallel"]}
        ins(%shared : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %value = math.tanh %in : f32
      linalg.yield %value : f32
    } -> tensor<8x8xf32>
    nnk.yield %0, %1 : tensor<8x8xf32>, tensor<8x8xf32>
  } -> tensor<8x8xf32>, tensor<8x8xf32>
  return %y#0, %y#1 : tensor<8x8xf32>, tensor<8x8xf32>
}

// -----

func.func @from_data(%x: tensor<i64>) -> tensor<?xf32> {
  %0 = tensor.extract %x[] : tensor<i64>
  %n = arith.index_cast %0 : i64 to index
  // expected-error @below {{every extent must follow from the input shapes}}
  %y = tensor.empty(%n) : tensor<?xf32>
  return %y : tensor<?xf32>
}
