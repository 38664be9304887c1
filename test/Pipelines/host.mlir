// RUN: nn-opt %s --split-input-file --nn-prepare --nn-to-kernels --nn-to-host | FileCheck %s

// Equal layers share a kernel, and three temporaries fit in the room of two.
// CHECK: nnk.func @contract_0
// CHECK-NOT: nnk.func
// CHECK-LABEL: nnk.host shapes
// CHECK: nnk.shapes[%c8, %c64] workspace %c4096
// CHECK-LABEL: nnk.host run
// CHECK-COUNT-4: nnk.dispatch @contract_0
func.func @chain(%x: tensor<8x64xf32>, %w: tensor<64x64xf32>) -> tensor<8x64xf32> {
  %0 = nn.matmul %x, %w : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %1 = nn.matmul %0, %w : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %2 = nn.matmul %1, %w : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %3 = nn.matmul %2, %w : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  return %3 : tensor<8x64xf32>
}

// -----

// A softmax is one kernel that goes row by row.
// CHECK: nnk.func @generic_0{{.*}} {row_rank = 2
// CHECK-NOT: nnk.func
// CHECK-LABEL: nnk.host run
func.func @softmax(%x: tensor<?x4x?xf32>) -> tensor<?x4x?xf32> {
  %y = nn.softmax %x axis = 2 : tensor<?x4x?xf32>
  return %y : tensor<?x4x?xf32>
}

// -----

// Extents are checked once, by the shape function.
// CHECK-LABEL: nnk.host shapes
// CHECK: cf.assert
// CHECK-LABEL: nnk.host run
// CHECK-NOT: cf.assert
func.func @checked(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = nn.add %x, %y : tensor<?xf32>
  return %sum : tensor<?xf32>
}
