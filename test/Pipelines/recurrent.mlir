// RUN: nn-opt %s --nn-prepare --nn-to-kernels=target=x86-64-v3 --nn-to-host \
// RUN:   | nn-opt | FileCheck %s

// A step is one kernel, whose panels hold four gates of eight units.
// CHECK: nnk.func @[[INPUT:contract_0]]
// CHECK: nnk.func @[[STEP:contract_[0-9]+]]
// CHECK: nnk.contract{{.*}} memref<3x24x4x8x1xf32> backwards
// CHECK-COUNT-2: math.tanh

// The input's product is outside the loop, and h and c change buffers.
// CHECK-LABEL: nnk.host run
// CHECK: nnk.dispatch @[[INPUT]]
// CHECK: scf.for {{.*}} iter_args(%[[H:[a-z0-9]+]] = %{{[0-9]+}}, %[[C:[a-z0-9]+]] = %{{[0-9]+}}, %[[NEXT_H:[a-z0-9]+]] = %{{[0-9]+}}, %[[NEXT_C:[a-z0-9]+]] =
// CHECK: nnk.dispatch @[[STEP]]
// CHECK-NEXT: scf.yield %[[NEXT_H]], %[[NEXT_C]], %[[H]], %[[C]]
func.func @lstm(%x: tensor<?x?x10xf32>) -> tensor<?x?x24xf32> {
  %w = arith.constant dense<0.1> : tensor<1x96x10xf32>
  %r = arith.constant dense<0.2> : tensor<1x96x24xf32>
  %y, %h, %c = nn.lstm %x, %w, %r order = TNC
      : (tensor<?x?x10xf32>, tensor<1x96x10xf32>, tensor<1x96x24xf32>)
      -> (tensor<?x?x24xf32>, tensor<1x?x24xf32>, tensor<1x?x24xf32>)
  return %y : tensor<?x?x24xf32>
}
