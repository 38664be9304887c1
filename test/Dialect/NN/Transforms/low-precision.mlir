// RUN: nn-opt %s --nn-fold-constants -o %t --mlir-print-debuginfo
// RUN: nn-opt %t --nn-narrow-weights=type=bf16 | FileCheck %s --check-prefix=HALF
// RUN: nn-opt %t --nn-narrow-weights=type=int4 --nn-quantize | FileCheck %s --check-prefix=BLOCKS
// RUN: not nn-opt %t --nn-narrow-weights=type=int3 2>&1 | FileCheck %s --check-prefix=TYPE
// RUN: nn-opt %t --nn-observe-ranges | FileCheck %s --check-prefix=OBSERVE
// RUN: nn-opt %t --nn-quantize-static=ranges=-1,509 | FileCheck %s --check-prefix=STATIC
// RUN: not nn-opt %t --nn-quantize-static 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: nn-opt %t --nn-keep-float=names=dense --nn-narrow-weights | FileCheck %s --check-prefix=KEPT
// RUN: nn-opt %t --nn-keep-float=switch | FileCheck %s --check-prefix=SWITCH

// HALF: nn.cast {{.*}} (tensor<64x20xbf16>) -> tensor<64x20xf32>

// BLOCKS: nn.dequantize_blocks {{.*}} axis = 0 block = 32 : (tensor<64x20xi8>, tensor<2x20xf32>
// BLOCKS: nn.dequantize_blocks {{.*}} axis = 1 block = 32 : (tensor<?x64xi8>, tensor<?x2xf32>
// BLOCKS: nn.matmul

// TYPE: must be f16, bf16, int8 or int4, not 'int3'

// OBSERVE: -> tensor<2xf32>
// OBSERVE: nn.min %arg0 axes = [0, 1]
// OBSERVE: nn.max %arg0 axes = [0, 1]

// STATIC: %[[SCALE:.*]] = arith.constant dense<2.000000e+00> : tensor<f32>
// STATIC: %[[BYTES:.*]] = nn.quantize %arg0, %[[SCALE]], {{.*}} unsigned
// STATIC: nn.matmul %[[BYTES]], {{.*}} lhs_unsigned

// COUNT: there are 0 bounds for 1 layers

// KEPT-NOT: f16
// KEPT: nn.matmul {{.*}} {nn.keep_float}

// SWITCH: %arg1: tensor<i1> {nn.name = "layer:dense"}
// SWITCH: %[[EXACT:.*]] = nn.matmul {{.*}} {nn.keep_float}
// SWITCH: %[[NARROW:.*]] = nn.matmul
// SWITCH: nn.select %arg1, %[[NARROW]], %[[EXACT]]
func.func @dense(%x: tensor<?x64xf32>) -> tensor<?x20xf32> {
  %a = nn.iota shape = [64, 10] axis = 0 : tensor<64x10xf32>
  %b = nn.sin %a : tensor<64x10xf32>
  %w = nn.concat %a, %b axis = 1 : (tensor<64x10xf32>, tensor<64x10xf32>) -> tensor<64x20xf32>
  %y = nn.matmul %x, %w : (tensor<?x64xf32>, tensor<64x20xf32>) -> tensor<?x20xf32> loc("dense")
  return %y : tensor<?x20xf32>
}
