// The ops for attention, as they were first written. Never change this file or
// attention.mlirbc: they stand for users' files.
// RUN: grep '^[^/]' %s > %t
// RUN: nn-opt %s --verify-roundtrip | grep . | diff %t -
// RUN: nn-opt %S/attention.mlirbc | grep . | diff %t -
module {
  func.func @attention(%arg0: tensor<?x4x?x8xf32>, %arg1: tensor<?x2x?x8xf32>, %arg2: tensor<?xi1>, %arg3: tensor<4x1x1xf32>, %arg4: index) -> (tensor<?x4x?x8xf32>, tensor<?x4x?x8xf32>) {
    %0 = nn.attention %arg0, %arg1, %arg1 scale = 5.000000e-01 : (tensor<?x4x?x8xf32>, tensor<?x2x?x8xf32>, tensor<?x2x?x8xf32>) -> tensor<?x4x?x8xf32>
    %1 = nn.attention %arg0, %arg1, %arg1 mask = %arg2 bias = %arg3 lowest = %arg4 highest = %arg4 scale = 5.000000e-01 soft_cap = 3.000000e+01 fill = -1.000000e+09 replace zero_blind zero_nan : (tensor<?x4x?x8xf32>, tensor<?x2x?x8xf32>, tensor<?x2x?x8xf32>, tensor<?xi1>, tensor<4x1x1xf32>, index, index) -> tensor<?x4x?x8xf32>
    return %0, %1 : tensor<?x4x?x8xf32>, tensor<?x4x?x8xf32>
  }
  func.func @linear_attention(%arg0: tensor<1x?x2x8xf32>, %arg1: tensor<1x2x8x8xf32>, %arg2: tensor<2x1xf32>) -> tensor<1x2x8x8xf32> {
    %output, %state = nn.linear_attention %arg0, %arg0, %arg0 initial = %arg1 decay = %arg2 rate = %arg2 scale = 5.000000e-01 : (tensor<1x?x2x8xf32>, tensor<1x?x2x8xf32>, tensor<1x?x2x8xf32>, tensor<1x2x8x8xf32>, tensor<2x1xf32>, tensor<2x1xf32>) -> (tensor<1x?x2x8xf32>, tensor<1x2x8x8xf32>)
    return %state : tensor<1x2x8x8xf32>
  }
  func.func @rows(%arg0: tensor<?x8xf32>, %arg1: tensor<9x8xf32> {nn.role = "cache", nn.state = 0 : i64}, %arg2: index) -> (tensor<9x8xf32> {nn.state = 0 : i64}) {
    %0 = nn.rms_norm %arg0 axis = 1 epsilon = 1.000000e-05 : tensor<?x8xf32>
    %1 = nn.rotary %0, %arg0, %arg0 interleaved : (tensor<?x8xf32>, tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
    %2 = nn.overwrite %arg1, %1 axis = 0 offset = %arg2 : (tensor<9x8xf32>, tensor<?x8xf32>, index) -> tensor<9x8xf32>
    return %2 : tensor<9x8xf32>
  }
}
