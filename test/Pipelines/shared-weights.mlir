// RUN: nn-opt %s --nn-to-kernels=target=x86-64-v3 | tee %t.kernels | FileCheck %s
// RUN: nn-opt %t.kernels --nn-to-host | tee %t.host | FileCheck %s --check-prefix=HOST
// RUN: nn-opt %t.host --nn-to-vector --nn-finalize | FileCheck %s --check-prefix=LLVM
// RUN: nn-opt %s --nn-to-kernels=target=wasm32 | FileCheck %s --check-prefix=WASM
// RUN: sed 's/nn.shared_weights/nn.other/' %t.kernels | not nn-opt --nn-to-host 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ALONE

// CHECK: %[[PACKED:.*]] = nnk.packed [dense<{{.*}}> : tensor<2x3xf32>]
// CHECK-SAME: panel = 8 : i64, sizes = array<i64: 1, 3, 2>, strides = [array<i64: 0, 0, 1, 3>]
// CHECK-SAME: tensor<1x2x1x8x1xf32>
// CHECK: nnk.contract{{.*}}, %[[PACKED]] :

// The bias is there already, second. The weights come after it, at byte 128.
// HOST: nn.packed_bytes = 64 : i64, nn.recipes = array<i64: {{[0-9]+}}, 128, 0, 0, 0,
// HOST-SAME: nn.shared_weights = [dense<7> : tensor<i8>, dense<{{.*}}> : tensor<3xf32>, dense<{{.*}}> : tensor<2x3xf32>]
// HOST-NOT: nnk.weights
// HOST-DAG: %[[PACKED:.*]] = nnk.base packed
// HOST-DAG: %[[STORED:.*]] = nnk.base weights
// HOST-DAG: %[[BIAS:.*]] = nnk.offset %[[STORED]], %c64
// HOST: nnk.dispatch {{.*}}%[[PACKED]], %[[BIAS]]

// LLVM: llvm.mlir.global external constant @nn_weights()
// LLVM: llvm.call @nnrt_packed_weights

// WASM-NOT: nnk.packed
// WASM: nnk.contract

// ALONE: error: 'nnk.packed' op must give buffers, in a module that has nn.shared_weights
module attributes {nn.shared_weights = [dense<7> : tensor<i8>, dense<[7.0, 8.0, 9.0]> : tensor<3xf32>]} {
  func.func @layer(%x: tensor<4x2xf32>) -> tensor<4x3xf32> {
    %w = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
    %bias = arith.constant dense<[7.0, 8.0, 9.0]> : tensor<3xf32>
    %product = nn.matmul %x, %w : (tensor<4x2xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
    %y = nn.add %product, %bias : (tensor<4x3xf32>, tensor<3xf32>) -> tensor<4x3xf32>
    return %y : tensor<4x3xf32>
  }
}
