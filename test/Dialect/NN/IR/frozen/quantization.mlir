// The ops of quantization, as they were first written. Never change this file or
// quantization.mlirbc: they stand for users' files.
// RUN: grep '^[^/]' %s > %t
// RUN: nn-opt %s --verify-roundtrip | grep . | diff %t -
// RUN: nn-opt %S/quantization.mlirbc | grep . | diff %t -
module {
  func.func @round_trip(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>, %arg2: tensor<i8>) -> tensor<?x8xf32> {
    %0 = nn.quantize %arg0, %arg1, %arg2 unsigned : (tensor<?x8xf32>, tensor<8xf32>, tensor<i8>) -> tensor<?x8xi8>
    %1 = nn.dequantize %0, %arg1, %arg2 unsigned : (tensor<?x8xi8>, tensor<8xf32>, tensor<i8>) -> tensor<?x8xf32>
    return %1 : tensor<?x8xf32>
  }
  func.func @blocks(%arg0: tensor<4x80xi8>, %arg1: tensor<4x3xf32>, %arg2: tensor<4x3xi8>) -> tensor<4x80xf32> {
    %0 = nn.dequantize_blocks %arg0, %arg1, %arg2 axis = 1 block = 32 : (tensor<4x80xi8>, tensor<4x3xf32>, tensor<4x3xi8>) -> tensor<4x80xf32>
    return %0 : tensor<4x80xf32>
  }
}
