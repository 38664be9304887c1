// The ops for extents from data, as they were first written. Never change this file or
// selection.mlirbc: they stand for users' files.
// RUN: grep '^[^/]' %s > %t
// RUN: nn-opt %s --verify-roundtrip | grep . | diff %t -
// RUN: nn-opt %S/selection.mlirbc | grep . | diff %t -
module {
  func.func @compact(%arg0: tensor<?xi1>) -> (tensor<?xi64>, tensor<i64>) {
    %positions, %count = nn.compact %arg0 : (tensor<?xi1>) -> (tensor<?xi64>, tensor<i64>)
    return %positions, %count : tensor<?xi64>, tensor<i64>
  }
  func.func @partial_sort(%arg0: tensor<?x10xi8>, %arg1: index) -> tensor<?x?xi64> {
    %values, %indices = nn.partial_sort %arg0 axis = 1 k = %arg1 smallest unsigned : (tensor<?x10xi8>) -> (tensor<?x?xi8>, tensor<?x?xi64>)
    return %indices : tensor<?x?xi64>
  }
  func.func @suppress(%arg0: tensor<1x?x4xf32>, %arg1: tensor<1x3x?xf32>, %arg2: tensor<f32>, %arg3: index) -> tensor<1x3x?xi64> {
    %0 = nn.suppress %arg0, %arg1, %arg2 above %arg2 limit = %arg3 : (tensor<1x?x4xf32>, tensor<1x3x?xf32>, tensor<f32>, tensor<f32>, index) -> tensor<1x3x?xi64>
    return %0 : tensor<1x3x?xi64>
  }
  func.func @roi_align(%arg0: tensor<1x?x?x8xf32>, %arg1: tensor<?x4xf32>, %arg2: tensor<?xi64>) -> tensor<?x7x5x8xf32> {
    %0 = nn.roi_align %arg0, %arg1, %arg2 size = [7, 5] samples = 2 max : (tensor<1x?x?x8xf32>, tensor<?x4xf32>, tensor<?xi64>) -> tensor<?x7x5x8xf32>
    return %0 : tensor<?x7x5x8xf32>
  }
  func.func @random_bits(%arg0: tensor<i64> {nn.seed}, %arg1: tensor<?xi64>) -> tensor<?xi64> {
    %0 = nn.random_bits %arg0, %arg1 : (tensor<i64>, tensor<?xi64>) -> tensor<?xi64>
    return %0 : tensor<?xi64>
  }
  func.func @resizable(%arg0: tensor<?x8xf32>) {
    nn.resizable %arg0 axes = [0] : tensor<?x8xf32>
    return
  }
}
