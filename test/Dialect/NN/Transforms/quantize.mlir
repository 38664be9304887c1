// RUN: nn-opt %s --nn-quantize | FileCheck %s

// CHECK-LABEL: func @linear
// CHECK: %[[W:.*]] = arith.constant dense<{{\[\[}}127, 0], [-32, 0]]> : tensor<2x2xi8>
// CHECK: nn.max %{{.*}} axes = [1] keep_dims
// CHECK: nn.matmul %{{.*}}, %[[W]] : (tensor<?x2xi8>, tensor<2x2xi8>) -> tensor<?x2xi32>
func.func @linear(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w = arith.constant dense<[[4.0, -1.0], [0.0, 0.0]]> : tensor<2x2xf32>
  %y = nn.linear %x, %w order = NC weight_order = NC : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

// CHECK-LABEL: func @layer
// CHECK-DAG: %[[W:.*]] = arith.constant dense<{{\[+}}64, -127]]]>
// CHECK-DAG: %[[S:.*]] = arith.constant dense<2.000000e+00> : tensor<1x1xf32>
// CHECK: nn.rnn %arg0, %[[W]], %{{.*}} weight_scales = %[[S]] recurrent_scales
func.func @layer(%x: tensor<?x1x2xf32>) -> tensor<?x1x1xf32> {
  %w = arith.constant dense<[[[128.0, -254.0]]]> : tensor<1x1x2xf32>
  %r = arith.constant dense<0.5> : tensor<1x1x1xf32>
  %y, %h = nn.rnn %x, %w, %r order = TNC
      : (tensor<?x1x2xf32>, tensor<1x1x2xf32>, tensor<1x1x1xf32>) -> (tensor<?x1x1xf32>, tensor<1x1x1xf32>)
  return %y : tensor<?x1x1xf32>
}

// CHECK-LABEL: func @stays
// CHECK-NOT: i8
// CHECK: return
func.func @stays(%x: tensor<2x2xf32>, %long: tensor<1x140000xf32>) -> (tensor<2x2xf32>, tensor<1x2xf32>) {
  %0 = nn.matmul %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  // This sum could overflow an i32.
  %w = arith.constant dense<1.0> : tensor<140000x2xf32>
  %1 = nn.matmul %long, %w : (tensor<1x140000xf32>, tensor<140000x2xf32>) -> tensor<1x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<1x2xf32>
}
