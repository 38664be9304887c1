// RUN: nn-opt %s --nnk-normalize | FileCheck %s
// RUN: nn-opt %s --nnk-normalize=keep-rows=false | FileCheck %s --check-prefix=SERIAL

// CHECK-LABEL: @along_memory
// CHECK: iterator_types = ["parallel", "reduction"]
// SERIAL-LABEL: @along_memory
// SERIAL: iterator_types = ["parallel"]
// SERIAL: scf.for
func.func @along_memory(%x: tensor<4x64xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<4x64xf32>) outs(%y : tensor<4xf32>)
      dimensions = [1]
  return %0 : tensor<4xf32>
}

// Vectors run across the results, and a long sum goes in blocks.
// CHECK-LABEL: @across_memory
// CHECK: iterator_types = ["parallel"]
// CHECK: scf.for %[[BLOCK:.*]] = %c0 to %c5000 step %c1024
// CHECK: scf.for %{{.*}} = %[[BLOCK]] to
// CHECK: tensor.extract %arg0
func.func @across_memory(%x: tensor<5000x64xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<5000x64xf32>) outs(%y : tensor<64xf32>)
      dimensions = [0]
  return %0 : tensor<64xf32>
}

// CHECK-LABEL: @slice
// CHECK-NOT: extract_slice
// CHECK: %[[I:.*]] = linalg.index 0
// CHECK: %[[STEPS:.*]] = arith.muli %[[I]], %c2
// CHECK: %[[AT:.*]] = arith.addi %[[STEPS]], %c1
// CHECK: tensor.extract %arg0[%[[AT]]]
func.func @slice(%x: tensor<9xf32>) -> tensor<4xf32> {
  %0 = tensor.extract_slice %x[1] [4] [2] : tensor<9xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}
