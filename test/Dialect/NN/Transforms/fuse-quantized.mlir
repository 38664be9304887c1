// RUN: nn-opt %s --nn-fuse-quantized --canonicalize | FileCheck %s

// CHECK-LABEL: @layer
// CHECK-DAG: %[[UNIT:.*]] = arith.constant dense<{{.*}}5.000000e-01{{.*}}1.000000e+00{{.*}}> : tensor<1x2x1xf32>
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1.000000e+00> : tensor<f32>
// CHECK: %[[POOLED:.*]] = nn.max_pool %arg0 {{.*}} unsigned
// CHECK: %[[WIDE:.*]] = nn.cast %[[POOLED]] from_unsigned
// CHECK: %[[SUMS:.*]] = nn.conv %[[WIDE]], {{.*}} -> tensor<1x2x4xi32>
// CHECK: %[[REALS:.*]] = nn.cast %[[SUMS]]
// CHECK: %[[STEPS:.*]] = nn.mul %[[REALS]], %[[UNIT]]
// CHECK: nn.quantize %[[STEPS]], %[[ONE]]
func.func @layer(%q: tensor<1x1x8xi8>) -> tensor<1x2x4xi8> {
  %s = arith.constant dense<0.25> : tensor<f32>
  %z = arith.constant dense<0> : tensor<i8>
  %wq = arith.constant dense<[[[3]], [[-4]]]> : tensor<2x1x1xi8>
  %ws = arith.constant dense<[[[0.5]], [[1.0]]]> : tensor<2x1x1xf32>
  %x = nn.dequantize %q, %s, %z unsigned : (tensor<1x1x8xi8>, tensor<f32>, tensor<i8>) -> tensor<1x1x8xf32>
  %p = nn.max_pool %x order = NCW kernel = [2] strides = [2] : (tensor<1x1x8xf32>) -> tensor<1x1x4xf32>
  %w = nn.dequantize %wq, %ws, %z : (tensor<2x1x1xi8>, tensor<2x1x1xf32>, tensor<i8>) -> tensor<2x1x1xf32>
  %y = nn.conv %p, %w order = NCW weight_order = NCW : (tensor<1x1x4xf32>, tensor<2x1x1xf32>) -> tensor<1x2x4xf32>
  %r = nn.relu %y : tensor<1x2x4xf32>
  %out = nn.quantize %r, %s, %z unsigned : (tensor<1x2x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2x4xi8>
  return %out : tensor<1x2x4xi8>
}

// CHECK-LABEL: @concat
// CHECK-NEXT: nn.concat %arg0, %arg0
// CHECK-NEXT: return
func.func @concat(%q: tensor<4xi8>) -> tensor<8xi8> {
  %s = arith.constant dense<0.3> : tensor<f32>
  %z = arith.constant dense<5> : tensor<i8>
  %x = nn.dequantize %q, %s, %z : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf32>
  %y = nn.concat %x, %x axis = 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %out = nn.quantize %y, %s, %z : (tensor<8xf32>, tensor<f32>, tensor<i8>) -> tensor<8xi8>
  return %out : tensor<8xi8>
}

// A sum of 40,000 products could overflow, so this one stays on floats.
// CHECK-LABEL: @long
// CHECK: nn.dequantize %arg0
// CHECK: nn.dequantize_blocks {{.*}} axis = 0 block = 40000
func.func @long(%q: tensor<1x40000xi8>) -> tensor<1x2xf32> {
  %s = arith.constant dense<0.3> : tensor<f32>
  %z = arith.constant dense<5> : tensor<i8>
  %wq = arith.constant dense<-128> : tensor<40000x2xi8>
  %x = nn.dequantize %q, %s, %z : (tensor<1x40000xi8>, tensor<f32>, tensor<i8>) -> tensor<1x40000xf32>
  %w = nn.dequantize %wq, %s, %z : (tensor<40000x2xi8>, tensor<f32>, tensor<i8>) -> tensor<40000x2xf32>
  %y = nn.matmul %x, %w : (tensor<1x40000xf32>, tensor<40000x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// A pool moves to the bytes only where no NaN can reach it.
// CHECK-LABEL: @pools
// CHECK: %[[BYTES:.*]] = nn.quantize
// CHECK: nn.max_pool %[[BYTES]]
// CHECK: %[[FLOATS:.*]] = nn.max_pool %arg1
// CHECK: nn.quantize %[[FLOATS]]
func.func @pools(%q: tensor<1x1x8xi8>, %any: tensor<1x1x8xf32>) -> (tensor<1x1x4xi8>, tensor<1x1x4xi8>) {
  %s = arith.constant dense<0.25> : tensor<f32>
  %z = arith.constant dense<0> : tensor<i8>
  %x = nn.dequantize %q, %s, %z : (tensor<1x1x8xi8>, tensor<f32>, tensor<i8>) -> tensor<1x1x8xf32>
  %r = nn.relu %x : tensor<1x1x8xf32>
  %0 = nn.max_pool %r order = NCW kernel = [2] strides = [2] : (tensor<1x1x8xf32>) -> tensor<1x1x4xf32>
  %1 = nn.quantize %0, %s, %z : (tensor<1x1x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x1x4xi8>
  %2 = nn.max_pool %any order = NCW kernel = [2] strides = [2] : (tensor<1x1x8xf32>) -> tensor<1x1x4xf32>
  %3 = nn.quantize %2, %s, %z : (tensor<1x1x4xf32>, tensor<f32>, tensor<i8>) -> tensor<1x1x4xi8>
  return %1, %3 : tensor<1x1x4xi8>, tensor<1x1x4xi8>
}
