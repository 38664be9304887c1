// Ops that change nothing the second time, and ops that undo themselves.
// RUN: nn-opt %s --canonicalize | FileCheck %s

!f = tensor<?x4xf32>
!i = tensor<?x4xi32>

// CHECK-LABEL: func @idempotent
// CHECK-NEXT: nn.relu %arg0
// CHECK-NEXT: nn.clipped_relu
// CHECK-NEXT: nn.threshold_relu
// CHECK-NEXT: nn.sign
// CHECK-NEXT: nn.abs %arg0
// CHECK-NEXT: nn.floor
// CHECK-NEXT: return
func.func @idempotent(%x: !f) -> (!f, !f) {
  %0 = nn.relu %x : !f
  %1 = nn.relu %0 : !f
  %2 = nn.abs %1 : !f
  %3 = nn.clipped_relu %2 cap = 6.0 : !f
  %4 = nn.clipped_relu %3 cap = 6.0 : !f
  %5 = nn.threshold_relu %4 threshold = 1.0 : !f
  %6 = nn.threshold_relu %5 threshold = 1.0 : !f
  %7 = nn.sign %6 : !f
  %8 = nn.sign %7 : !f
  %9 = nn.round %8 : !f
  %a = nn.neg %x : !f
  %b = nn.abs %a : !f
  %c = nn.abs %b : !f
  %d = nn.relu %c : !f
  %e = nn.floor %d : !f
  %f = nn.ceil %e : !f
  %g = nn.floor %f : !f
  return %9, %g : !f, !f
}

// CHECK-LABEL: func @absorbed
// CHECK-NEXT: nn.maximum %arg0, %arg1
// CHECK-NEXT: nn.and
// CHECK-NEXT: nn.sum
// CHECK-NEXT: return
func.func @absorbed(%x: !i, %y: !i) -> tensor<?x1xi32> {
  %0 = nn.maximum %x, %y : !i
  %1 = nn.maximum %x, %0 : !i
  %2 = nn.minimum %1, %1 : !i
  %3 = nn.and %2, %y : !i
  %4 = nn.and %3, %y : !i
  %5 = nn.or %4, %4 : !i
  %6 = nn.sum %5 axes = [1] keep_dims : (!i) -> tensor<?x1xi32>
  %7 = nn.max %6 axes = [1] keep_dims : (tensor<?x1xi32>) -> tensor<?x1xi32>
  return %7 : tensor<?x1xi32>
}

// CHECK-LABEL: func @involutions
// CHECK-NEXT: return %arg0, %arg2
func.func @involutions(%x: !i, %y: !i, %image: tensor<1x4x4x3xf32>) -> (!i, tensor<1x4x4x3xf32>) {
  %0 = nn.neg %x : !i
  %1 = nn.neg %0 : !i
  %2 = nn.not %1 : !i
  %3 = nn.not %2 : !i
  %4 = nn.xor %3, %y : !i
  %5 = nn.xor %y, %4 : !i
  %6 = nn.slice %5 axes = [0, 1] starts = [-1, 3] ends = [-9223372036854775807, -5] steps = [-1, -1] : (!i) -> !i
  %7 = nn.slice %6 axes = [0, 1] starts = [-1, -1] ends = [-9223372036854775807, -9] steps = [-1, -1] : (!i) -> !i
  %deep = nn.space2depth %image order = NHWC block = 2 : (tensor<1x4x4x3xf32>) -> tensor<1x2x2x12xf32>
  %wide = nn.depth2space %deep order = NHWC block = 2 : (tensor<1x2x2x12xf32>) -> tensor<1x4x4x3xf32>
  return %7, %wide : !i, tensor<1x4x4x3xf32>
}

// CHECK-LABEL: func @negated_choice
// CHECK-NEXT: nn.select %arg0, %arg2, %arg1
func.func @negated_choice(%test: tensor<4xi1>, %a: !f, %b: !f) -> !f {
  %0 = nn.not %test : tensor<4xi1>
  %1 = nn.select %0, %a, %b : (tensor<4xi1>, !f, !f) -> !f
  return %1 : !f
}

// The lowest integer is its own absolute value, the two orders of bits differ, and a
// reversal without its last element is no involution.
// CHECK-LABEL: func @kept
// CHECK-COUNT-8: = nn.
func.func @kept(%x: !i, %y: !i, %z: !f) -> (!i, !f) {
  %0 = nn.abs %x : !i
  %1 = nn.relu %0 : !i
  %2 = nn.maximum %1, %y : !i
  %3 = nn.maximum %2, %y unsigned : !i
  %4 = nn.slice %3 axes = [0] starts = [-1] ends = [0] steps = [-1] : (!i) -> !i
  %5 = nn.slice %4 axes = [0] starts = [-1] ends = [0] steps = [-1] : (!i) -> !i
  %6 = nn.clipped_relu %z cap = 6.0 : !f
  %7 = nn.clipped_relu %6 cap = 2.0 : !f
  return %5, %7 : !i, !f
}
