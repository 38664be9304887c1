// RUN: nn-opt %s --nnk-emit-wgsl --split-input-file --verify-diagnostics | sed 's/\\0A/\n/g' | FileCheck %s

!floats = memref<?xf32, #spirv.storage_class<StorageBuffer>>
!words = memref<1xi32, #spirv.storage_class<PushConstant>>

// CHECK: @binding(0) var<storage,read> v0:array<f32>;
// CHECK: @binding(1) var<storage,read_write> v1:array<f32>;
// CHECK: @binding(2) var<uniform> v2:array<vec4<i32>,8>;
// CHECK: @compute @workgroup_size(8)
// CHECK: let [[LOWEST:v[0-9]+]]=from_bits(4286578688u);
// CHECK: var [[BEST:v[0-9]+]]:f32;
// CHECK: [[BEST]]=[[LOWEST]];
// CHECK: for(var
// CHECK: select(max(
// CHECK: v1[{{.*}}]=[[BEST]];
module attributes {gpu.container_module,
    nn.shaders = [{name = "largest", bindings = 2, push_words = 1, shared_bytes = 0}]} {
  gpu.module @largest {
    gpu.func @main(%x: !floats, %y: !floats, %push: !words) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %lowest = arith.constant 0xFF800000 : f32
      %word = memref.load %push[%zero] : !words
      %count = arith.index_cast %word : i32 to index
      %best = scf.for %i = %zero to %count step %one iter_args(%old = %lowest) -> f32 {
        %0 = memref.load %x[%i] : !floats
        %1 = arith.maximumf %old, %0 : f32
        scf.yield %1 : f32
      }
      memref.store %best, %y[%zero] : !floats
      gpu.return
    }
  }
}

// -----

module attributes {gpu.container_module,
    nn.shaders = [{name = "wide", bindings = 0, push_words = 0, shared_bytes = 0}]} {
  gpu.module @wide {
    gpu.func @main() kernel {
      // expected-error @below {{cannot run on WebGPU}}
      %0 = arith.constant 1 : i64
      gpu.return
    }
  }
}
