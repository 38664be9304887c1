// RUN: nn-opt %s --split-input-file --nnk-serialize-shaders --verify-diagnostics | FileCheck %s

// The code starts with SPIR-V's magic number.
// CHECK: code = array<i32: 119734787,
// CHECK-NOT: spirv.module
module attributes {nn.shaders = [{name = "shader", bindings = 0, push_words = 0, shared_bytes = 0}]} {
  spirv.module @shader Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {}
}

// -----

// expected-error @below {{there is no spirv.module for}}
module attributes {nn.shaders = [{name = "shader", bindings = 0, push_words = 0, shared_bytes = 0}]} {}
