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

// An extent from data is checked. With a bound, the caller has room for the output.
// CHECK-LABEL: name = "bounded"
// CHECK: %[[FEW:.*]] = arith.minsi
// CHECK: cf.assert %{{.*}}, "a computed extent is negative, or too large for any memory"
// CHECK: %[[HEAP:.*]] = nnk.reserve 0,
// CHECK: nnk.report 0{{ ?}}[%[[FEW]]]
// CHECK-NEXT: nnk.report 1{{ ?}}[%{{.*}}] from %[[HEAP]]
// CHECK-DAG: %[[BOUND:.*]] = arith.constant 8 : index
// CHECK-DAG: %[[NONE:.*]] = arith.constant -1 : index
// CHECK: nnk.shapes{{ ?}}[%[[BOUND]], %[[NONE]]]
func.func @from_data(%x: tensor<i64>) -> (tensor<?xf32> {nn.name = "bounded"}, tensor<?xf32>) {
  %0 = tensor.extract %x[] : tensor<i64>
  %n = arith.index_cast %0 : i64 to index
  %c8 = arith.constant 8 : index
  %few = arith.minsi %n, %c8 : index
  %y = tensor.empty(%few) : tensor<?xf32>
  %z = tensor.empty(%n) : tensor<?xf32>
  return %y, %z : tensor<?xf32>, tensor<?xf32>
}

// -----

// A tensor that grows at its end stays in its slot, and is not copied.
// CHECK-LABEL: name = "grown"
// CHECK: scf.while
// CHECK: } do {
// CHECK-NOT: linalg.generic
// CHECK-COUNT-2: nnk.reserve 0,
// CHECK-NOT: linalg.generic
// CHECK: scf.yield
func.func @grows(%x: tensor<?xf32>) -> (tensor<?xf32> {nn.name = "grown"}) {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %y = scf.while (%old = %x) : (tensor<?xf32>) -> tensor<?xf32> {
    nn.resizable %old axes = [0] : tensor<?xf32>
    %n = tensor.dim %old, %c0 : tensor<?xf32>
    %more = arith.cmpi slt, %n, %c9 : index
    scf.condition(%more) %old : tensor<?xf32>
  } do {
  ^bb0(%old: tensor<?xf32>):
    %n = tensor.dim %old, %c0 : tensor<?xf32>
    %m = arith.addi %n, %c9 : index
    %empty = tensor.empty(%m) : tensor<?xf32>
    %new = tensor.insert_slice %old into %empty[0] [%n] [1] : tensor<?xf32> into tensor<?xf32>
    scf.yield %new : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}
