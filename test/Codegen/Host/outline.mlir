// RUN: nn-opt %s --split-input-file --nnk-outline --verify-diagnostics | FileCheck %s

#same = affine_map<(i, j) -> (i, j)>

// Equal kernels share a function, which makes its own views.
// CHECK: nnk.func @generic_0(%[[FROM:.*]]: !nnk.buffer, %{{.*}}: !nnk.buffer {nnk.written})
// CHECK-NEXT: nnk.view %[[FROM]][] : memref<8x8xf32>
// CHECK-NOT: nnk.func
// CHECK: %[[X:.*]] = nnk.base input
// CHECK: %[[Y:.*]] = nnk.base output
// CHECK: %[[BETWEEN:.*]] = nnk.alloc
// CHECK: nnk.dispatch @generic_0(%[[X]], %[[BETWEEN]])
// CHECK: nnk.dispatch @generic_0(%[[BETWEEN]], %[[Y]])
nnk.host run @nn_model_run {
  %n = arith.constant 64 : index
  %0 = nnk.base input
  %1 = nnk.base output
  %2 = nnk.alloc[%n] x 4
  %x = nnk.view %0[] : memref<8x8xf32>
  %y = nnk.view %1[] : memref<8x8xf32>
  %between = nnk.view %2[] : memref<8x8xf32>
  nnk.kernel flops %n {
    linalg.generic {indexing_maps = [#same, #same],
        iterator_types = ["parallel", "parallel"]}
        ins(%x : memref<8x8xf32>) outs(%between : memref<8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %value = math.exp %in : f32
      linalg.yield %value : f32
    }
  }
  nnk.kernel flops %n {
    linalg.generic {indexing_maps = [#same, #same],
        iterator_types = ["parallel", "parallel"]}
        ins(%between : memref<8x8xf32>) outs(%y : memref<8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %value = math.exp %in : f32
      linalg.yield %value : f32
    }
  }
  nnk.return
}

// -----

#same = affine_map<(i, j) -> (i, j)>

nnk.host run @nn_model_run {
  %0 = nnk.base output
  %y = nnk.view %0[] : memref<8x8xf32>
  // expected-error @below {{is in no kernel}}
  linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%y : memref<8x8xf32>) outs(%y : memref<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  }
  nnk.return
}
