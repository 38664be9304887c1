// RUN: nn-opt %s --nnk-set-target=target=x86-64-v3 --nnk-lower-products --canonicalize \
// RUN:   --mlir-elide-elementsattrs-if-larger=8 | FileCheck %s --check-prefixes=CHECK,V3
// RUN: nn-opt %s --nnk-set-target=target=vulkan --nnk-lower-products --canonicalize \
// RUN:   --mlir-elide-elementsattrs-if-larger=8 | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: not nn-opt %s --nnk-lower-products 2>&1 | FileCheck %s --check-prefix=NONE

// NONE: error: the module has no target

// Weights are packed in the target's panels, and keep their storage type.
// CHECK-LABEL: @halves
// V3: nnk.contract{{.*}} tensor<?x24xf32>, tensor<4x24x1x16x1xf16>
// GPU: nnk.contract{{.*}} tensor<?x24xf32>, tensor<1x24x1x64x1xf16>
// CHECK: (%{{.*}}: f32):
func.func @halves(%x: tensor<?x24xf16>) -> tensor<?x64xf16> {
  %w = arith.constant dense<0.5> : tensor<24x64xf16>
  %y = nn.matmul %x, %w : (tensor<?x24xf16>, tensor<24x64xf16>) -> tensor<?x64xf16>
  return %y : tensor<?x64xf16>
}

// Bytes are grouped as the target's dot product takes them.
// CHECK-LABEL: @bytes
// V3: nnk.contract{{.*}} tensor<5x24xi8>, tensor<1x6x1x16x4xi8>{{.*}} run = 4
// GPU: nnk.contract{{.*}} tensor<5x24xi8>, tensor<1x24x1x16x1xi8>
func.func @bytes(%x: tensor<5x24xi8>) -> tensor<5x16xi32> {
  %w = arith.constant dense<3> : tensor<24x16xi8>
  %y = nn.matmul %x, %w : (tensor<5x24xi8>, tensor<24x16xi8>) -> tensor<5x16xi32>
  return %y : tensor<5x16xi32>
}

// Two products of these weights overflow 16 bits, so AVX2 widens the data.
// CHECK-LABEL: @large_bytes
// V3: nnk.contract{{.*}} tensor<5x24xi16>, tensor<1x12x1x16x2xi8>
func.func @large_bytes(%x: tensor<5x24xi8>) -> tensor<5x16xi32> {
  %w = arith.constant dense<120> : tensor<24x16xi8>
  %y = nn.matmul %x, %w : (tensor<5x24xi8>, tensor<24x16xi8>) -> tensor<5x16xi32>
  return %y : tensor<5x16xi32>
}
