// RUN: nn-opt %s --nnk-set-target --nnk-tile-and-fuse | FileCheck %s
// RUN: sed 's/\[4\], fuse = 1/[4], fuse = 2/' %s | not nn-opt --nnk-set-target --nnk-tile-and-fuse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LEVELS
// RUN: sed 's/\[4\], fuse = 1/[0, 0, 4]/' %s | not nn-opt --nnk-set-target --nnk-tile-and-fuse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LOOPS
// RUN: sed 's/\[4\], fuse = 1/[0, 4], fuse = 1/' %s | not nn-opt --nnk-set-target --nnk-tile-and-fuse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BOUND
// RUN: not nn-opt %s --nnk-set-target=target=vulkan --nnk-tile-and-fuse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GPU

// LEVELS: has 1 levels of producers that it alone reads, and cannot fuse 2
// LOOPS: has no parallel loop 2 to tile
// BOUND: cannot join a tile: axis 0 of its result has no static bound
// GPU: this pass is for a CPU, and the module's target is 'vulkan'

#rows = affine_map<(m, n, k) -> (m, k)>
#columns = affine_map<(m, n, k) -> (k, n)>
#same = affine_map<(i, j) -> (i, j)>

// The producer is computed four rows at a time, in a tensor of that size.
// CHECK: nnk.kernel flops %{{[0-9]*}} {
// CHECK: scf.forall (%[[I:.*]]) = (0) to (%arg2) step (4)
// CHECK:   %[[X:.*]] = tensor.extract_slice %arg0[%[[I]], 0]
// CHECK:   tensor.empty() : tensor<4x8xf32>
// CHECK:   %[[HIDDEN:.*]] = linalg.generic {{.*}} ins(%[[X]] :
// CHECK:   %[[TILE:.*]] = nnk.contract{{.*}} %[[HIDDEN]],
// CHECK:   tensor.parallel_insert_slice %[[TILE]]
// CHECK-NOT: nnk.kernel
func.func @f(%x: tensor<?x8xf32>, %w: tensor<8x8xf32>, %m: index) -> tensor<?x8xf32> {
  %n = arith.constant 8 : index
  %empty = tensor.empty(%m) : tensor<?x8xf32>
  %hidden = nnk.kernel flops %m {
    %0 = linalg.generic {indexing_maps = [#same, #same],
        iterator_types = ["parallel", "parallel"]}
        ins(%x : tensor<?x8xf32>) outs(%empty : tensor<?x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %value = math.exp %in : f32
      linalg.yield %value : f32
    } -> tensor<?x8xf32>
    nnk.yield %0 : tensor<?x8xf32>
  } -> tensor<?x8xf32>
  %y = nnk.kernel flops %m tiling #nnk.tiling<[4], fuse = 1> {
    %0 = nnk.contract[%m, %n, %n] %hidden, %w : tensor<?x8xf32>, tensor<8x8xf32>
        outs(%empty : tensor<?x8xf32>) attributes {batch_rank = 0, row_rank = 1,
          lhs_map = #rows, rhs_map = #columns, tail_maps = [#same]} {
    ^bb0(%sum: f32):
      nnk.yield %sum : f32
    } -> tensor<?x8xf32>
    nnk.yield %0 : tensor<?x8xf32>
  } -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
