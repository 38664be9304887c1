// Chains of one op become one.
// RUN: nn-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @transposes
// CHECK-NEXT: nn.transpose %arg0 permutation = [2, 1, 0]
// CHECK-NEXT: return
func.func @transposes(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %0 = nn.transpose %x permutation = [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %1 = nn.transpose %0 permutation = [1, 0, 2] : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: func @reshapes
// CHECK-NEXT: nn.reshape %arg0 shape = [-1, 4]
// CHECK-NEXT: return
func.func @reshapes(%x: tensor<?x1x8xf32>) -> tensor<?x4xf32> {
  %0 = nn.transpose %x permutation = [0, 2, 1] : (tensor<?x1x8xf32>) -> tensor<?x8x1xf32>
  %1 = nn.reshape %0 shape = [-1] : (tensor<?x8x1xf32>) -> tensor<?xf32>
  %2 = nn.reshape %1 shape = [-1, 4] : (tensor<?xf32>) -> tensor<?x4xf32>
  return %2 : tensor<?x4xf32>
}

// CHECK-LABEL: func @nested_splits
// CHECK-NEXT: %[[P:.*]]:4 = nn.split %arg0 axis = 0 sizes = [1, 2, 3, 4]
// CHECK-NEXT: return %[[P]]#0, %[[P]]#2, %[[P]]#3
func.func @nested_splits(%x: tensor<10xf32>) -> (tensor<1xf32>, tensor<3xf32>, tensor<4xf32>) {
  %a:3 = nn.split %x axis = 0 sizes = [1, 5, 4]
      : (tensor<10xf32>) -> (tensor<1xf32>, tensor<5xf32>, tensor<4xf32>)
  %b:2 = nn.split %a#1 axis = 0 sizes = [2, 3] : (tensor<5xf32>) -> (tensor<2xf32>, tensor<3xf32>)
  return %a#0, %b#1, %a#2 : tensor<1xf32>, tensor<3xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @concat_of_split
// CHECK: %[[SWAPPED:.*]] = nn.concat
// CHECK-NEXT: return %arg0, %[[SWAPPED]]
func.func @concat_of_split(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a, %b = nn.split %x axis = 0 sizes = [1, 3] : (tensor<4xf32>) -> (tensor<1xf32>, tensor<3xf32>)
  %same = nn.concat %a, %b axis = 0 : (tensor<1xf32>, tensor<3xf32>) -> tensor<4xf32>
  %swapped = nn.concat %b, %a axis = 0 : (tensor<3xf32>, tensor<1xf32>) -> tensor<4xf32>
  return %same, %swapped : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @lossless_casts
// CHECK-NEXT: %[[Y:.*]] = nn.cast %arg1 from_unsigned : (tensor<i8>) -> tensor<f32>
// CHECK-NEXT: return %arg0, %[[Y]]
func.func @lossless_casts(%x: tensor<f16>, %u: tensor<i8>) -> (tensor<f16>, tensor<f32>) {
  %0 = nn.cast %x : (tensor<f16>) -> tensor<f32>
  %1 = nn.cast %0 : (tensor<f32>) -> tensor<f16>
  %2 = nn.cast %u from_unsigned : (tensor<i8>) -> tensor<i32>
  %3 = nn.cast %2 : (tensor<i32>) -> tensor<f32>
  return %1, %3 : tensor<f16>, tensor<f32>
}

// CHECK-LABEL: func @casts_that_stay
// CHECK-COUNT-10: nn.cast
func.func @casts_that_stay(%x: tensor<f32>, %h: tensor<f16>, %s: tensor<i16>)
    -> (tensor<f32>, tensor<i1>, tensor<f32>, tensor<i8>, tensor<i64>) {
  %0 = nn.cast %x : (tensor<f32>) -> tensor<f16>
  %1 = nn.cast %0 : (tensor<f16>) -> tensor<f32>
  // -0.1 is false this way.
  %2 = nn.cast %x : (tensor<f32>) -> tensor<i32>
  %3 = nn.cast %2 : (tensor<i32>) -> tensor<i1>
  %4 = nn.cast %h : (tensor<f16>) -> tensor<bf16>
  %5 = nn.cast %4 : (tensor<bf16>) -> tensor<f32>
  // This saturates, where one cast would wrap.
  %6 = nn.cast %s : (tensor<i16>) -> tensor<f32>
  %7 = nn.cast %6 : (tensor<f32>) -> tensor<i8>
  %8 = nn.cast %s : (tensor<i16>) -> tensor<i32>
  %9 = nn.cast %8 from_unsigned : (tensor<i32>) -> tensor<i64>
  return %1, %3, %5, %7, %9 : tensor<f32>, tensor<i1>, tensor<f32>, tensor<i8>, tensor<i64>
}
