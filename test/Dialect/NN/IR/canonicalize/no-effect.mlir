// Ops that have no effect go, and their near misses stay.
// RUN: nn-opt %s --canonicalize | FileCheck %s

!t = tensor<?x3xf32>
!v = tensor<3xf32>

// CHECK-LABEL: func @arithmetic
// CHECK-NEXT: return %arg0
func.func @arithmetic(%x: !t) -> !t {
  %zero = arith.constant dense<0.0> : !v
  %one = arith.constant dense<1.0> : !v
  %zeros = arith.constant dense<[0.0, -0.0, 0.0]> : !v
  %ones = arith.constant dense_resource<ones> : !v
  %0 = nn.add %x, %zero : (!t, !v) -> !t
  %1 = nn.add %zero, %0 : (!v, !t) -> !t
  %2 = nn.sub %1, %zero : (!t, !v) -> !t
  %3 = nn.mul %one, %2 : (!v, !t) -> !t
  %4 = nn.div %3, %one : (!t, !v) -> !t
  %5 = nn.pow %4, %one : (!t, !v) -> !t
  %6 = nn.scalar_affine %5 scale = 1.0 bias = 0.0 : !t
  %7 = nn.axiswise_bias %6, %zeros order = NC axis = C : (!t, !v) -> !t
  %8 = nn.axiswise_scale %7, %ones order = NC axis = C : (!t, !v) -> !t
  %true = arith.constant dense<true> : tensor<i1>
  %9 = nn.select %true, %8, %zero : (tensor<i1>, !t, !v) -> !t
  return %9 : !t
}

// CHECK-LABEL: func @movement
// CHECK-NEXT: return %arg0
func.func @movement(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !t
  %0 = nn.transpose %x permutation = [0, 1] : (!t) -> !t
  %1 = nn.reshape %0 shape = [-1, 3] : (!t) -> !t
  %2 = nn.broadcast %1 shape = [%n, 3] : (!t) -> !t
  %3 = nn.slice %2 axes = [0, 1] starts = [0, -9] ends = [%n, 9] steps = [1, 1] : (!t) -> !t
  %4 = nn.pad %3 low = [0, %c0] high = [0, 0] : (!t) -> !t
  %5 = nn.tile %4 repeats = [1, 1] : (!t) -> !t
  %6 = nn.cast %5 : (!t) -> !t
  %7 = nn.concat %6 axis = 0 : (!t) -> !t
  %8 = nn.split %7 axis = 1 sizes = [3] : (!t) -> !t
  %9 = nn.reinterpret %8 order = NC result_order = NT : !t
  return %9 : !t
}

// CHECK-LABEL: func @arithmetic_that_stays
// CHECK: nn.sub %arg0
// CHECK: nn.pow
// CHECK: nn.scalar_affine
// CHECK: nn.sub %cst
// CHECK: nn.div %cst
// CHECK: nn.pow %cst
// CHECK: nn.mul
// CHECK: nn.axiswise_scale
func.func @arithmetic_that_stays(%x: !v) -> !v {
  %zero = arith.constant dense<0.0> : !v
  %one = arith.constant dense<1.0> : !v
  %two = arith.constant dense<2.0> : !v
  %mixed = arith.constant dense<[1.0, 1.0, 2.0]> : !v
  %0 = nn.sub %x, %one : !v
  %1 = nn.pow %0, %two : !v
  %2 = nn.scalar_affine %1 scale = 2.0 : !v
  %3 = nn.sub %zero, %2 : !v
  %4 = nn.div %one, %3 : !v
  %5 = nn.pow %one, %4 : !v
  %6 = nn.mul %5, %zero : !v
  %7 = nn.axiswise_scale %6, %mixed order = C axis = C : (!v, !v) -> !v
  return %7 : !v
}

// CHECK-LABEL: func @an_identity_that_enlarges_stays
// CHECK: nn.add
func.func @an_identity_that_enlarges_stays(%x: !v) -> tensor<2x3xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x3xf32>
  %y = nn.add %x, %zero : (!v, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// Equal types do not make equal shapes.
// CHECK-LABEL: func @movement_that_stays
// CHECK: nn.broadcast
// CHECK: nn.slice
// CHECK: nn.slice
// CHECK: nn.pad
// CHECK: nn.reshape
func.func @movement_that_stays(%x: !t, %n: index) -> !t {
  %0 = nn.broadcast %x shape = [%n, 3] : (!t) -> !t
  %1 = nn.slice %0 axes = [0] starts = [1] ends = [9] steps = [1] : (!t) -> !t
  %2 = nn.slice %1 axes = [1] starts = [2] ends = [-9] steps = [-1] : (!t) -> !t
  %3 = nn.pad %2 low = [0, 1] high = [0, -1] : (!t) -> !t
  %4 = nn.reshape %3 shape = [%n, 3] : (!t) -> !t
  return %4 : !t
}

{-# dialect_resources: {builtin: {ones: "0x040000000000803F0000803F0000803F"}} #-}
