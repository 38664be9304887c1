// RUN: nn-opt %s --split-input-file --verify-diagnostics --pass-pipeline='builtin.module(gpu.module(nnk-legalize-shader-math))' \
// RUN:   | FileCheck %s

// Halves compute in f32, and tanh becomes a polynomial.
// CHECK-LABEL: gpu.func @halves
// CHECK: arith.extf
// CHECK-NOT: math.tanh
// CHECK: arith.truncf

// A 64-bit index is clamped before it loses its high bits.
// CHECK-LABEL: gpu.func @index
// CHECK: arith.minsi %arg0, %c2147483647_i64
gpu.module @shader {
  gpu.func @halves(%x: f16) -> f16 {
    %y = math.tanh %x : f16
    gpu.return %y : f16
  }
  gpu.func @index(%x: i64) -> index {
    %y = arith.index_cast %x : i64 to index
    gpu.return %y : index
  }
}

// -----

gpu.module @shader {
  gpu.func @doubles(%x: f64) -> f64 {
    // expected-error @below {{Vulkan has no float64 'exp'}}
    %y = math.exp %x : f64
    gpu.return %y : f64
  }
}
