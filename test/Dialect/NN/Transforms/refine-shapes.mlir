// RUN: nn-opt %s --nn-refine-shapes | FileCheck %s

// CHECK-LABEL: func @heads
// CHECK-SAME: -> tensor<?x?x12x32xf32>
// CHECK-NOT: nn.broadcast
// CHECK: nn.reshape %{{.*}} shape = [%{{.*}}, %{{.*}}, 12, 32]
func.func @heads(%x: tensor<?x?x384xf32>) -> tensor<?x?x12x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?x?x384xf32>
  %t = tensor.dim %x, %c1 : tensor<?x?x384xf32>
  %0 = nn.relu %x : tensor<?x?x384xf32>
  %1 = nn.broadcast %0 shape = [%n, %t, 384] : (tensor<?x?x384xf32>) -> tensor<?x?x384xf32>
  %2 = nn.reshape %1 shape = [%n, %t, 12, -1] : (tensor<?x?x384xf32>) -> tensor<?x?x12x?xf32>
  return %2 : tensor<?x?x12x?xf32>
}

// CHECK-LABEL: func @branches
// CHECK-SAME: -> tensor<?x3xf32>
// CHECK: scf.if %{{.*}} -> (tensor<?x3xf32>)
func.func @branches(%c: i1, %x: tensor<2x3xf32>) -> tensor<?x?xf32> {
  %y = scf.if %c -> tensor<?x?xf32> {
    %0 = nn.exp %x : (tensor<2x3xf32>) -> tensor<?x?xf32>
    scf.yield %0 : tensor<?x?xf32>
  } else {
    %0 = nn.tile %x repeats = [2, 1] : (tensor<2x3xf32>) -> tensor<?x?xf32>
    scf.yield %0 : tensor<?x?xf32>
  }
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func private @called
// CHECK-SAME: -> tensor<?xf32>
func.func private @called(%x: tensor<2xf32>) -> tensor<?xf32> {
  %y = nn.exp %x : (tensor<2xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func @caller(%x: tensor<2xf32>) -> tensor<?xf32> {
  %y = call @called(%x) : (tensor<2xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
