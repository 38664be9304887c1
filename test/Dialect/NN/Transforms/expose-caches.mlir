// RUN: nn-opt %s --split-input-file --verify-diagnostics --nn-expose-caches='context=16 halves' \
// RUN:   --canonicalize | FileCheck %s

!rows = tensor<1x?x4xf32>
!mask = tensor<1x?xi64>

// CHECK-LABEL: func @step
// CHECK-SAME: %arg0: tensor<1x?x4xf32>, %arg1: tensor<1x16x4xf16> {{.*}}nn.role = "cache"
// CHECK-SAME: %arg2: tensor<i64> {nn.name = "initial_length", nn.role = "length"
// CHECK: cf.assert %{{.*}}, "the stream's cache is full: it has room for 16 tokens
// CHECK: %[[ONES:.*]] = nn.broadcast
// CHECK: %[[NEXT:.*]] = nn.overwrite %arg1, %{{.*}} axis = 1
// CHECK: nn.slice %[[NEXT]] axes = [1] starts = [0]
// CHECK: return %{{.*}}, %[[NEXT]], %[[ONES]]
func.func @step(%x: !rows, %past: !rows, %mask: !mask {nn.name = "attention_mask"})
    -> (!rows, !rows, !mask) {
  %present = nn.concat %past, %x axis = 1 : (!rows, !rows) -> !rows
  %y = nn.relu %present : !rows
  return %y, %present, %mask : !rows, !rows, !mask
}

// -----

!rows = tensor<?x4xf32>

// expected-error @below {{--context needs a cache}}
func.func @not_returned(%x: !rows, %past: !rows) -> !rows {
  %present = nn.concat %past, %x axis = 0 : (!rows, !rows) -> !rows
  %y = nn.relu %present : !rows
  return %y : !rows
}
