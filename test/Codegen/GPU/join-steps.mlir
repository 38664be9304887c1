// RUN: nn-opt %s --nnk-set-target=target=vulkan --nnk-join-steps | FileCheck %s
// RUN: nn-opt %s --nnk-set-target --nnk-join-steps | FileCheck %s --check-prefix=CPU

#lhs = affine_map<(m, n, k) -> (m, k)>
#packed = affine_map<(m, n, k) -> ()>
#same = affine_map<(i, j) -> (i, j)>
#across = affine_map<(i, j) -> (j, i)>

// CPU-COUNT-2: iter_args
nnk.host run @nn_model_run {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 8 : index
  %weights = nnk.base input 0
  %first = nnk.base output 0
  %spare = nnk.base output 1

  // CHECK: %[[STATE:.*]] = nnk.base output{{$}}
  // CHECK: nnk.kernel
  // CHECK-COUNT-2: nnk.view %[[STATE]]
  // CHECK-NEXT: scf.for {{[^(]*$}}
  // CHECK-NEXT: nnk.contract{{.*}}#nnk.workgroup<invocations = 128>
  %0:2 = scf.for %i = %zero to %n step %one iter_args(%a = %first, %b = %spare)
      -> (!nnk.buffer, !nnk.buffer) {
    nnk.kernel flops %zero {
      %w = nnk.view %weights[] : memref<1x8x1x8x1xf32>
      %x = nnk.view %a[] : memref<8x8xf32>
      %y = nnk.view %b[] : memref<8x8xf32>
      nnk.contract[%n, %n, %n] %x, %w : memref<8x8xf32>, memref<1x8x1x8x1xf32>
          outs(%y : memref<8x8xf32>) attributes {batch_rank = 0, row_rank = 1,
            lhs_map = #lhs, rhs_map = #packed, tail_maps = [#same], panel = 8} {
      ^bb0(%sum: f32):
        nnk.yield %sum : f32
      }
    }
    scf.yield %b, %a : !nnk.buffer, !nnk.buffer
  }

  // Here each row reads the others.
  // CHECK: scf.for {{.*}} iter_args
  // CHECK-NEXT: nnk.kernel
  %1:2 = scf.for %i = %zero to %n step %one iter_args(%a = %first, %b = %spare)
      -> (!nnk.buffer, !nnk.buffer) {
    nnk.kernel flops %zero {
      %w = nnk.view %weights[] : memref<1x8x1x8x1xf32>
      %x = nnk.view %a[] : memref<8x8xf32>
      %y = nnk.view %b[] : memref<8x8xf32>
      nnk.contract[%n, %n, %n] %x, %w : memref<8x8xf32>, memref<1x8x1x8x1xf32>
          ins(%x : memref<8x8xf32>) outs(%y : memref<8x8xf32>)
          attributes {batch_rank = 0, row_rank = 1, lhs_map = #lhs, rhs_map = #packed,
                      tail_maps = [#across, #same], panel = 8} {
      ^bb0(%sum: f32, %other: f32):
        %value = arith.addf %sum, %other : f32
        nnk.yield %value : f32
      }
    }
    scf.yield %b, %a : !nnk.buffer, !nnk.buffer
  }
  nnk.return
}
