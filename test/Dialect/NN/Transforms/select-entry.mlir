// RUN: nn-opt %s --split-input-file --verify-diagnostics --nn-select-entry | FileCheck %s
// RUN: not nn-opt %s --split-input-file --nn-select-entry=entry=twice 2>&1 | FileCheck %s --check-prefix=NAMED

// CHECK-NOT: func.func private
// CHECK-LABEL: func @main
// CHECK-COUNT-4: nn.exp
// CHECK-NEXT: return
// NAMED-DAG: func.func @twice
// NAMED-DAG: there is no function 'twice' (the module has a, b)
func.func private @once(%x: tensor<f32>) -> tensor<f32> {
  %y = nn.exp %x : tensor<f32>
  return %y : tensor<f32>
}
func.func private @twice(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @once(%x) : (tensor<f32>) -> tensor<f32>
  %1 = call @once(%0) : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @twice(%x) : (tensor<f32>) -> tensor<f32>
  %1 = call @twice(%0) : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// -----

// expected-error @below {{expected one public function, got 2; choose the entry by name (the module has a, b)}}
module {
  func.func @a() { return }
  func.func @b() { return }
}

// -----

// expected-error @below {{function 'main' is recursive}}
func.func @main() {
  call @main() : () -> ()
  return
}

// -----

// expected-error @below {{function 'elsewhere' must have one block, got 0}}
func.func private @elsewhere()
func.func @main() {
  call @elsewhere() : () -> ()
  return
}
