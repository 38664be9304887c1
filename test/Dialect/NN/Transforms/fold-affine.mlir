// RUN: nn-opt %s --nn-fold-affine | FileCheck %s

!t = tensor<?x2xf32>
!v = tensor<2xf32>
!w = tensor<2x2xf32>

// CHECK-LABEL: func @scalars
// CHECK-NEXT: nn.scalar_affine %arg0 scale = -3.000000e+00 bias = 1.000000e+00
// CHECK-NEXT: return
func.func @scalars(%x: !t) -> !t {
  %0 = nn.scalar_affine %x scale = 2.0 bias = 2.0 : !t
  %1 = nn.neg %0 : !t
  %2 = nn.scalar_affine %1 scale = 1.5 bias = 4.0 : !t
  return %2 : !t
}

// CHECK-LABEL: func @batch_norm
// CHECK: %[[W:.*]] = arith.constant dense<{{\[\[}}5.000000e-01, 5.000000e-01], [1.500000e+00, 1.000000e+00]]>
// CHECK-NEXT: %[[Y:.*]] = nn.linear %arg0, %[[W]]
// CHECK-NEXT: %[[B:.*]] = arith.constant dense<[5.000000e-01, 1.500000e+00]>
// CHECK-NEXT: nn.axiswise_bias %[[Y]], %[[B]]
// CHECK-NEXT: return
func.func @batch_norm(%x: !t) -> !t {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %mean = arith.constant dense<[1.0, 2.0]> : !v
  %deviation = arith.constant dense<[2.0, 4.0]> : !v
  %0 = nn.linear %x, %w order = NC weight_order = CN : (!t, !w) -> !t
  %1 = nn.sub %0, %mean : (!t, !v) -> !t
  %2 = nn.div %1, %deviation : (!t, !v) -> !t
  %3 = nn.axiswise_bias %2, %mean order = NC axis = C : (!t, !v) -> !t
  return %3 : !t
}

// 6 / (2x) is not x / 3.
// CHECK-LABEL: func @reciprocal
// CHECK: nn.scalar_affine %arg0 scale = 2.0
// CHECK-NEXT: nn.div
func.func @reciprocal(%x: !v) -> !v {
  %six = arith.constant dense<6.0> : !v
  %0 = nn.scalar_affine %x scale = 2.0 : !v
  %1 = nn.div %six, %0 : !v
  return %1 : !v
}

// CHECK-LABEL: func @not_the_feature_axis
// CHECK: nn.matmul
// CHECK-NEXT: nn.axiswise_scale
// CHECK-NEXT: nn.axiswise_scale
func.func @not_the_feature_axis(%x: !w) -> !w {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %v = arith.constant dense<[2.0, 4.0]> : !v
  %0 = nn.matmul %x, %w : (!w, !w) -> !w
  %1 = nn.axiswise_scale %0, %v order = NC axis = N : (!w, !v) -> !w
  %2 = nn.axiswise_scale %1, %v order = NC axis = C : (!w, !v) -> !w
  return %2 : !w
}

// CHECK-LABEL: func @the_product_has_another_user
// CHECK: nn.matmul
// CHECK-NEXT: nn.scalar_affine
func.func @the_product_has_another_user(%x: !w) -> (!w, !w) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !w
  %0 = nn.matmul %x, %w : (!w, !w) -> !w
  %1 = nn.scalar_affine %0 scale = 2.0 : !w
  return %0, %1 : !w, !w
}

// CHECK-LABEL: func @the_scale_would_overflow
// CHECK-COUNT-2: nn.scalar_affine
func.func @the_scale_would_overflow(%x: tensor<2xf16>) -> tensor<2xf16> {
  %0 = nn.scalar_affine %x scale = 1000.0 : tensor<2xf16>
  %1 = nn.scalar_affine %0 scale = 1000.0 : tensor<2xf16>
  return %1 : tensor<2xf16>
}

// CHECK-LABEL: func @a_rounding_follows
// CHECK-COUNT-2: nn.scalar_affine
func.func @a_rounding_follows(%x: !v) -> !v {
  %0 = nn.scalar_affine %x bias = 0.5 : !v
  %1 = nn.scalar_affine %0 scale = 0.3 : !v
  %2 = nn.floor %1 : !v
  return %2 : !v
}

// CHECK-LABEL: func @a_large_offset_cancels_first
// CHECK-NEXT: nn.scalar_affine %arg0 bias = -1.7
// CHECK-NEXT: nn.scalar_affine %{{.*}} scale = 3.000000e-01 bias = 1.0
// CHECK-NEXT: return
func.func @a_large_offset_cancels_first(%x: !v) -> !v {
  %0 = nn.scalar_affine %x bias = -1.7e9 : !v
  %1 = nn.scalar_affine %0 scale = 0.3 : !v
  %2 = nn.scalar_affine %1 bias = 1.0 : !v
  return %2 : !v
}

// CHECK-LABEL: func @rounding_on_purpose
// CHECK-COUNT-2: nn.scalar_affine
func.func @rounding_on_purpose(%x: !v) -> !v {
  %0 = nn.scalar_affine %x bias = 12582912.0 : !v
  %1 = nn.scalar_affine %0 bias = -12582912.0 : !v
  return %1 : !v
}

// CHECK-LABEL: func @the_weights_would_overflow
// CHECK: nn.matmul
// CHECK-NEXT: nn.scalar_affine
func.func @the_weights_would_overflow(%x: !w) -> !w {
  %w = arith.constant dense<[[1.0e30, 2.0], [3.0, 4.0]]> : !w
  %0 = nn.matmul %x, %w : (!w, !w) -> !w
  %1 = nn.scalar_affine %0 scale = 1.0e10 : !w
  return %1 : !w
}
