// RUN: nn-opt %s --nn-raise-idioms | FileCheck %s

!x = tensor<?x4x8xf32>
!row = tensor<?x4x1xf32>
!one = tensor<f32>

// CHECK-LABEL: func @softmax
// CHECK-NEXT: nn.softmax %arg0 axis = 2
// CHECK-NEXT: return
func.func @softmax(%x: !x) -> !x {
  %one = arith.constant dense<1.0> : !one
  %max = nn.max %x axes = [2] keep_dims : (!x) -> !row
  %shifted = nn.sub %x, %max : (!x, !row) -> !x
  %powers = nn.exp %shifted : !x
  %sum = nn.sum %powers axes = [2] keep_dims : (!x) -> !row
  %inverse = nn.div %one, %sum : (!one, !row) -> !row
  %y = nn.mul %powers, %inverse : (!x, !row) -> !x
  return %y : !x
}

// The second divides by the count less one, and is no layer norm.
// CHECK-LABEL: func @layer_norm
// CHECK: %[[NORM:.*]] = nn.layer_norm %arg0 axis = 2 epsilon = 2.5
// CHECK-NOT: nn.layer_norm
// CHECK: return %[[NORM]]
func.func @layer_norm(%x: !x) -> (!x, !x) {
  %eighth = arith.constant dense<0.125> : !one
  %seven = arith.constant dense<7.0> : !one
  %epsilon = arith.constant dense<0.25> : !one
  %sum = nn.sum %x axes = [2] keep_dims : (!x) -> !row
  %mean = nn.mul %sum, %eighth : (!row, !one) -> !row
  %centered = nn.sub %x, %mean : (!x, !row) -> !x
  %squares = nn.mul %centered, %centered : !x
  %total = nn.sum %squares axes = [2] keep_dims : (!x) -> !row
  %variance = nn.mul %total, %eighth : (!row, !one) -> !row
  %0 = nn.add %variance, %epsilon : (!row, !one) -> !row
  %1 = nn.rsqrt %0 : !row
  %y = nn.mul %centered, %1 : (!x, !row) -> !x
  %unbiased = nn.div %total, %seven : (!row, !one) -> !row
  %2 = nn.add %unbiased, %epsilon : (!row, !one) -> !row
  %3 = nn.rsqrt %2 : !row
  %z = nn.mul %centered, %3 : (!x, !row) -> !x
  return %y, %z : !x, !x
}

// CHECK-LABEL: func @rectifiers
// CHECK: %[[CLIPPED:.*]] = nn.clipped_relu %arg0 cap = 6.0
// CHECK: %[[CUT:.*]] = nn.threshold_relu %arg0 threshold = 0.0
// CHECK: return %[[CLIPPED]], %[[CUT]]
func.func @rectifiers(%x: !x) -> (!x, !x) {
  %zero = arith.constant dense<0.0> : !one
  %six = arith.constant dense<6.0> : !one
  %low = nn.less_equal %x, %zero : (!x, !one) -> tensor<?x4x8xi1>
  %0 = nn.select %low, %zero, %x : (tensor<?x4x8xi1>, !one, !x) -> !x
  %y = nn.minimum %0, %six : (!x, !one) -> !x
  %high = nn.greater %x, %zero : (!x, !one) -> tensor<?x4x8xi1>
  %z = nn.select %high, %x, %zero : (tensor<?x4x8xi1>, !x, !one) -> !x
  return %y, %z : !x, !x
}

// CHECK-LABEL: func @average
// CHECK-NEXT: nn.average_pool %arg0 order = NCW kernel = [3] divisor = window
func.func @average(%x: !x) -> tensor<?x4x6xf32> {
  %ones = arith.constant dense<1.0> : tensor<4x1x3xf32>
  %three = arith.constant dense<3.0> : !one
  %sums = nn.conv %x, %ones order = NCW weight_order = NCW groups = 4 : (!x, tensor<4x1x3xf32>) -> tensor<?x4x6xf32>
  %y = nn.div %sums, %three : (tensor<?x4x6xf32>, !one) -> tensor<?x4x6xf32>
  return %y : tensor<?x4x6xf32>
}

// No f32 is 0.1.
// CHECK-LABEL: func @wide_comparisons
// CHECK: nn.less %arg0, %{{.*}} : (tensor<?x4x8xf32>, tensor<f32>)
// CHECK: nn.less %{{.*}} : (tensor<?x4x8xf64>, tensor<f64>)
func.func @wide_comparisons(%x: !x) -> (tensor<?x4x8xi1>, tensor<?x4x8xi1>) {
  %half = arith.constant dense<0.5> : tensor<f64>
  %tenth = arith.constant dense<0.1> : tensor<f64>
  %wide = nn.cast %x : (!x) -> tensor<?x4x8xf64>
  %a = nn.less %wide, %half : (tensor<?x4x8xf64>, tensor<f64>) -> tensor<?x4x8xi1>
  %b = nn.less %wide, %tenth : (tensor<?x4x8xf64>, tensor<f64>) -> tensor<?x4x8xi1>
  return %a, %b : tensor<?x4x8xi1>, tensor<?x4x8xi1>
}

// CHECK-LABEL: func @rms_norm_and_rotary
// CHECK: %[[X:.*]] = nn.rms_norm %arg0 axis = 1
// CHECK-NEXT: nn.rotary %[[X]], %arg1, %arg2
func.func @rms_norm_and_rotary(%in: tensor<?x4xf32>, %cos: tensor<4xf32>, %sin: tensor<4xf32>)
    -> tensor<?x4xf32> {
  %epsilon = arith.constant dense<1.0e-5> : tensor<f32>
  %squares = nn.mul %in, %in : tensor<?x4xf32>
  %mean = nn.mean %squares axes = [1] keep_dims : (tensor<?x4xf32>) -> tensor<?x1xf32>
  %sum = nn.add %mean, %epsilon : (tensor<?x1xf32>, tensor<f32>) -> tensor<?x1xf32>
  %factor = nn.rsqrt %sum : tensor<?x1xf32>
  %x = nn.mul %in, %factor : (tensor<?x4xf32>, tensor<?x1xf32>) -> tensor<?x4xf32>
  %first = nn.slice %x axes = [1] starts = [0] ends = [2] steps = [1] : (tensor<?x4xf32>) -> tensor<?x2xf32>
  %second = nn.slice %x axes = [1] starts = [2] ends = [4] steps = [1] : (tensor<?x4xf32>) -> tensor<?x2xf32>
  %negated = nn.neg %second : tensor<?x2xf32>
  %turned = nn.concat %negated, %first axis = 1 : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x4xf32>
  %a = nn.mul %cos, %x : (tensor<4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
  %b = nn.mul %turned, %sin : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  %y = nn.add %b, %a : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
