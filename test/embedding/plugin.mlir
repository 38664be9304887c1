// Stock mlir-opt canonicalizes nn once it has loaded the plugin.
// RUN: %plugin_opt %s --canonicalize | FileCheck %s

// RUN: %plugin_opt %s \
// RUN:   --load-pass-plugin=%nn_lib/NNPlugin.so \
// RUN:   --pass-pipeline='builtin.module(nn-optimize,nn-to-linalg)' | FileCheck %s --check-prefix=LINALG

// Without the plugin it takes the lowered form only.
// RUN: not mlir-opt %s
// RUN: nn-opt %s --nn-to-linalg | mlir-opt | FileCheck %s --check-prefix=LINALG

// CHECK-LABEL: func @main
// CHECK-NEXT: %[[Y:.*]] = nn.relu %arg0
// CHECK-NEXT: return %[[Y]]
// LINALG: linalg.generic
// LINALG-NOT: linalg.generic
func.func @main(%x: tensor<?x3xf32> {nn.name = "x"}) -> tensor<?x3xf32> {
  %one = arith.constant dense<1.0> : tensor<3xf32>
  %same = nn.mul %x, %one : (tensor<?x3xf32>, tensor<3xf32>) -> tensor<?x3xf32>
  %y = nn.relu %same : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
