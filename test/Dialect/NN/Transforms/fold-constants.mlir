// RUN: nn-opt %s --nn-fold-constants | FileCheck %s

// CHECK-LABEL: func @large
// CHECK-NEXT: arith.constant dense_resource<{{.*}}> : tensor<2048xf32>
// CHECK-NEXT: return
func.func @large() -> tensor<2048xf32> {
  %a = nn.iota shape = [32, 32] axis = 0 : tensor<32x32xi32>
  %0 = nn.concat %a, %a axis = 0 : (tensor<32x32xi32>, tensor<32x32xi32>) -> tensor<64x32xi32>
  %1 = nn.transpose %0 permutation = [1, 0] : (tensor<64x32xi32>) -> tensor<32x64xi32>
  %2 = nn.cast %1 : (tensor<32x64xi32>) -> tensor<32x64xf32>
  %3 = nn.reshape %2 shape = [-1] : (tensor<32x64xf32>) -> tensor<2048xf32>
  return %3 : tensor<2048xf32>
}

// CHECK-LABEL: func @an_outer_sum_is_not_stored
// CHECK: nn.add
func.func @an_outer_sum_is_not_stored() -> tensor<99x99xi32> {
  %a = nn.iota shape = [99, 1] axis = 0 : tensor<99x1xi32>
  %b = nn.iota shape = [99] axis = 0 : tensor<99xi32>
  %0 = nn.add %a, %b : (tensor<99x1xi32>, tensor<99xi32>) -> tensor<99x99xi32>
  return %0 : tensor<99x99xi32>
}

// CHECK-LABEL: func @lstm_weights
// CHECK-DAG: dense<[1.270000e+02, 6.350000e+01, 1.000000e+00, 3.175000e+01]>
// CHECK-DAG: dense<{{\[+}}127, 64], [-127, 0], [0, 0], [32, 127]]]>
// CHECK-NOT: nn.
// CHECK: return
func.func @lstm_weights() -> (tensor<4xf32>, tensor<1x4x2xi8>) {
  %w = arith.constant dense<[[[1.0, 0.5], [-2.0, 0.0], [0.0, 0.0], [1.0, 4.0]]]> : tensor<1x4x2xf32>
  %s, %q = nn.quantize_lstm_weights %w : (tensor<1x4x2xf32>) -> (tensor<4xf32>, tensor<1x4x2xi8>)
  return %s, %q : tensor<4xf32>, tensor<1x4x2xi8>
}

// CHECK-LABEL: func @halves_stay_narrow
// CHECK: %[[TABLE:.*]] = arith.constant {{.*}} : tensor<32x64xf16>
// CHECK: %[[ROWS:.*]] = nn.gather %[[TABLE]], %arg0
// CHECK: nn.cast %[[ROWS]] : (tensor<3x64xf16>) -> tensor<3x64xf32>
func.func @halves_stay_narrow(%ids: tensor<3xi64>) -> tensor<3x64xf32> {
  %a = nn.iota shape = [32, 32] axis = 0 : tensor<32x32xf16>
  %0 = nn.concat %a, %a axis = 0 : (tensor<32x32xf16>, tensor<32x32xf16>) -> tensor<64x32xf16>
  %1 = nn.cast %0 : (tensor<64x32xf16>) -> tensor<64x32xf32>
  %2 = nn.transpose %1 permutation = [1, 0] : (tensor<64x32xf32>) -> tensor<32x64xf32>
  %3 = nn.gather %2, %ids axis = 0 : (tensor<32x64xf32>, tensor<3xi64>) -> tensor<3x64xf32>
  return %3 : tensor<3x64xf32>
}
