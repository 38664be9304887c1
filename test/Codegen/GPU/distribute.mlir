// RUN: nn-opt %s --split-input-file --nnk-set-target=target=vulkan --nnk-distribute \
// RUN:   --verify-diagnostics | FileCheck %s

#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// 21 elements take three workgroups of 8.
// CHECK-LABEL: @elements
// CHECK: gpu.launch blocks({{.*}}) in (%{{.*}} = %c3{{[_0-9]*}}, {{.*}} threads({{.*}}) in (%{{.*}} = %c8,
// CHECK: math.exp
nnk.func @elements(%x_buffer: !nnk.buffer {nnk.written}) {
  %x = nnk.view %x_buffer[] : memref<3x7xf32>
  linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"], nnk.schedule = #nnk.workgroup<invocations = 8>}
      ins(%x : memref<3x7xf32>) outs(%x : memref<3x7xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  }
  nnk.return
}

// A workgroup has one row, and the second op waits for the first one's stores.
// CHECK-LABEL: @rows
// CHECK: memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>
// CHECK: gpu.barrier
// CHECK: nnk.barrier
// CHECK: math.exp
nnk.func @rows(%x_buffer: !nnk.buffer {nnk.written}, %sums_buffer: !nnk.buffer {nnk.written})
    attributes {row_rank = 1} {
  %x = nnk.view %x_buffer[] : memref<8x8xf32>
  %sums = nnk.view %sums_buffer[] : memref<8xf32>
  linalg.generic {indexing_maps = [#same, #row],
      iterator_types = ["parallel", "reduction"], nnk.schedule = #nnk.workgroup<invocations = 8>}
      ins(%x : memref<8x8xf32>) outs(%sums : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = arith.addf %in, %out : f32
    linalg.yield %value : f32
  }
  linalg.generic {indexing_maps = [#row, #same],
      iterator_types = ["parallel", "parallel"], nnk.schedule = #nnk.workgroup<invocations = 8>}
      ins(%sums : memref<8xf32>) outs(%x : memref<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  }
  nnk.return
}

// -----

#same = affine_map<(i, j) -> (i, j)>

nnk.func @elements(%x_buffer: !nnk.buffer {nnk.written}) {
  %x = nnk.view %x_buffer[] : memref<3x7xf32>
  // expected-error @below {{has no schedule}}
  linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<3x7xf32>) outs(%x : memref<3x7xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  }
  nnk.return
}
