// RUN: nn-opt %s --split-input-file --verify-diagnostics --convert-tosa-to-nn --canonicalize | FileCheck %s

// CHECK-LABEL: func @depthwise
// CHECK: nn.reshape %arg1 shape = [3, 3, 1, 8]
// CHECK: nn.conv {{.*}} order = NHWC weight_order = HWCN pads_begin = [1, 0] pads_end = [1, 2] groups = 4
// CHECK: nn.add {{.*}}, %arg2
func.func @depthwise(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x4x2xf32>, %bias: tensor<8xf32>) -> tensor<1x5x5x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 0, 2>, stride = array<i64: 1, 1>}
      : (tensor<1x5x5x4xf32>, tensor<3x3x4x2xf32>, tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x5x5x8xf32>
  return %y : tensor<1x5x5x8xf32>
}

// -----

// CHECK-LABEL: func @unsigned_and_left_to_upstream
// CHECK-SAME: (%arg0: tensor<4xi8> {nn.unsigned}) -> tensor<4xi32>
// CHECK: nn.cast %arg0 from_unsigned
// CHECK: math.ctlz
func.func @unsigned_and_left_to_upstream(%x: tensor<4xui8>) -> tensor<4xi32> {
  %wide = tosa.cast %x : (tensor<4xui8>) -> tensor<4xi32>
  %y = tosa.clz %wide : (tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @custom(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{cannot compile the custom op 'Landmarks' of domain 'TFL'}}
  %y = tosa.custom %x {operator_name = "Landmarks", domain_name = "TFL", implementation_attrs = ""}
      : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @unsigned_order(%x: tensor<4xui8>) -> tensor<4xui8> {
  // expected-error @below {{'tosa.maximum' op does not take unsigned integers}}
  %y = tosa.maximum %x, %x : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  return %y : tensor<4xui8>
}

// -----

func.func @unranked(%x: tensor<4xf32>) -> tensor<*xf32> {
  // expected-error @below {{run --tosa-infer-shapes first}}
  %y = tosa.exp %x : (tensor<4xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

module {
  // expected-error @below {{failed to legalize operation 'tosa.variable'}}
  tosa.variable @state : tensor<4xf32>
}
