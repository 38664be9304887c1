// RUN: nn-opt %s --split-input-file --nnk-set-target=target=x86-64-v3 --nnk-vectorize \
// RUN:   --verify-diagnostics | FileCheck %s

#rows = affine_map<(m, n, k) -> (m, k)>
#packed = affine_map<(m, n, k) -> ()>
#same = affine_map<(i, j) -> (i, j)>

// Three rows by two vectors of sums. The weights are widened as they are loaded.
// CHECK-LABEL: @product
// CHECK: nnk.parallel %c5
// CHECK: %{{[0-9]+}}:6 = scf.for
// CHECK: %[[STORED:.*]] = vector.load {{.*}} vector<8xf16>
// CHECK: %[[WIDE:.*]] = arith.extf %[[STORED]]
// CHECK: vector.fma %{{.*}}, %[[WIDE]],
// CHECK-COUNT-23: vector.fma
// CHECK-NEXT: scf.yield
nnk.func @product(%x_buffer: !nnk.buffer, %w_buffer: !nnk.buffer,
    %y_buffer: !nnk.buffer {nnk.written}) {
  %m = arith.constant 30 : index
  %n = arith.constant 16 : index
  %k = arith.constant 100 : index
  %x = nnk.view %x_buffer[] : memref<30x100xf32>
  %w = nnk.view %w_buffer[] : memref<1x100x1x16x1xf16>
  %y = nnk.view %y_buffer[] : memref<30x16xf32>
  nnk.contract[%m, %n, %k] %x, %w : memref<30x100xf32>, memref<1x100x1x16x1xf16>
      outs(%y : memref<30x16xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 16,
        nnk.schedule = #nnk.register_tile<rows = 3, panel = 16, block = 2>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  }
  nnk.return
}

// The two loops are one in memory, whose last vector is partial.
// CHECK-LABEL: @merged
// CHECK: scf.for %{{.*}} = %c0{{.*}} to %c20{{.*}} step %c4
// CHECK: math.exp {{.*}} : vector<4xf32>
// CHECK: vector.maskedload
// CHECK: vector.store {{.*}} vector<1xf32>
nnk.func @merged(%x_buffer: !nnk.buffer {nnk.written}) {
  %x = nnk.view %x_buffer[] : memref<3x7xf32>
  linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"], nnk.schedule = #nnk.vector_loop<lanes = 4>}
      ins(%x : memref<3x7xf32>) outs(%x : memref<3x7xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  }
  nnk.return
}

// CHECK-LABEL: @unscheduled
// CHECK: linalg.generic
nnk.func @unscheduled(%x_buffer: !nnk.buffer {nnk.written}) {
  %x = nnk.view %x_buffer[] : memref<3x7xf32>
  linalg.generic {indexing_maps = [#same, #same],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<3x7xf32>) outs(%x : memref<3x7xf32>) {
  ^bb0(%in: f32, %out: f32):
    %value = math.exp %in : f32
    linalg.yield %value : f32
  }
  nnk.return
}

// -----

#rows = affine_map<(m, n, k) -> (m, k)>
#packed = affine_map<(m, n, k) -> ()>
#same = affine_map<(i, j) -> (i, j)>

nnk.func @product(%x_buffer: !nnk.buffer, %w_buffer: !nnk.buffer,
    %y_buffer: !nnk.buffer {nnk.written}) {
  %m = arith.constant 30 : index
  %n = arith.constant 16 : index
  %k = arith.constant 100 : index
  %x = nnk.view %x_buffer[] : memref<30x100xf32>
  %w = nnk.view %w_buffer[] : memref<1x100x1x16x1xf16>
  %y = nnk.view %y_buffer[] : memref<30x16xf32>
  // expected-error @below {{has no schedule}}
  nnk.contract[%m, %n, %k] %x, %w : memref<30x100xf32>, memref<1x100x1x16x1xf16>
      outs(%y : memref<30x16xf32>) attributes {batch_rank = 0, row_rank = 1,
        lhs_map = #rows, rhs_map = #packed, tail_maps = [#same], panel = 16} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  }
  nnk.return
}
