// Extents of nn results become arithmetic on the function's arguments.
// RUN: nn-opt %s --canonicalize | FileCheck %s
// RUN: nn-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize | FileCheck %s --check-prefix=REIFY

// CHECK-LABEL: func @through_a_chain
// CHECK: %[[W:.*]] = tensor.dim %arg0, %c1
// CHECK-NEXT: %[[SUM:.*]] = arith.addi %[[W]], %c1
// CHECK-NEXT: %[[HALF:.*]] = arith.divsi %[[SUM]], %c2
// CHECK-NEXT: return %[[HALF]]
// REIFY-LABEL: func @through_a_chain
// REIFY-NOT: nn.
// REIFY: arith.divsi
func.func @through_a_chain(%x: tensor<1x?x3xf32>) -> index {
  %0 = nn.pad %x low = [0, 1, 0] high = [0, 1, 0] : (tensor<1x?x3xf32>) -> tensor<1x?x3xf32>
  %1 = nn.max_pool %0 order = NWC kernel = [3] strides = [2] : (tensor<1x?x3xf32>) -> tensor<1x?x3xf32>
  %2 = nn.transpose %1 permutation = [1, 0, 2] : (tensor<1x?x3xf32>) -> tensor<?x1x3xf32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %2, %c0 : tensor<?x1x3xf32>
  return %n : index
}

// CHECK-LABEL: func @static_extents_spread
// CHECK-NEXT: nn.relu %arg0 : tensor<2x3xf32>
// CHECK-NEXT: nn.tile %{{.*}} repeats = [2, 1] : (tensor<2x3xf32>) -> tensor<4x3xf32>
// CHECK-NEXT: tensor.cast
func.func @static_extents_spread(%x: tensor<2x3xf32>) -> tensor<?x?xf32> {
  %c2 = arith.constant 2 : index
  %0 = tensor.cast %x : tensor<2x3xf32> to tensor<?x?xf32>
  %1 = nn.relu %0 : tensor<?x?xf32>
  %2 = nn.tile %1 repeats = [%c2, 1] : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %2 : tensor<?x?xf32>
}

// These fail when they run, but folding must not make the IR invalid.
// CHECK-LABEL: func @contradictions_stay_hidden
// CHECK: nn.add %{{.*}} : (tensor<?xf32>, tensor<3xf32>)
// CHECK: nn.reshape %{{.*}} shape = [%c5]
func.func @contradictions_stay_hidden(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<?xf32> {
  %c5 = arith.constant 5 : index
  %0 = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
  %1 = nn.add %0, %y : (tensor<?xf32>, tensor<3xf32>) -> tensor<3xf32>
  %2 = nn.reshape %1 shape = [%c5] : (tensor<3xf32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}
