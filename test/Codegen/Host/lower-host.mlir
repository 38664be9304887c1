// RUN: nn-opt %s --nnk-set-target=target=wasm32 --nnk-lower-host | FileCheck %s

// CHECK: nn.kernels = [{name = "k"}], nn.messages = ["too long"]
// CHECK-SAME: nn.target = {cpu = "", name = "wasm32"}
// CHECK: llvm.mlir.global external constant @nn_weights
nnk.weights dense<1> : tensor<64xi8>

// CHECK: func.func private @k(%{{.*}} {llvm.noalias}, %{{.*}} {llvm.noalias}, %{{.*}}: !nnk.buffer)
nnk.func @k(%from: !nnk.buffer, %to: !nnk.buffer) {
  nnk.return
}

// CHECK: func.func @nn_model_shapes({{.*}}) -> i32
// CHECK-COUNT-2: llvm.store
nnk.host shapes @nn_model_shapes {
  %n = nnk.input_dim 0
  nnk.shapes[%n] workspace %n
  nnk.return
}

// A failed check returns the number of its message.
// CHECK: func.func @nn_model_run({{.*}}) -> i32
// CHECK: llvm.mlir.addressof @nn_weights
// CHECK: cf.cond_br %true
// CHECK: return %c1_i32
// CHECK: call @k(
// CHECK: return %c0_i32
nnk.host run @nn_model_run {
  %n = nnk.input_dim 0
  %x = nnk.base weights
  %y = nnk.base output
  %true = arith.constant true
  cf.assert %true, "too long"
  nnk.dispatch @k(%x, %y) flops %n : !nnk.buffer, !nnk.buffer
  nnk.return
}
