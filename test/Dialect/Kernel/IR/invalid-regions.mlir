// Invalid kernels, and what may only be within them.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

#copy = {iterator_types = ["parallel", "parallel"],
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]}
func.func @f(%x: tensor<4x4xf32>, %n: index) {
  // expected-error @below {{holds several ops, but no rows for them to share}}
  nnk.kernel flops %n {
    %0 = linalg.generic #copy ins(%x : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
    %1 = linalg.generic #copy ins(%0 : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
  }
  return
}

// -----

#copy = {iterator_types = ["parallel", "parallel"],
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]}
#flip = {iterator_types = ["parallel", "parallel"],
  indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>]}
func.func @f(%x: tensor<4x4xf32>, %n: index) {
  // expected-error @below {{holds an op whose result is read across rows}}
  nnk.kernel flops %n rows 1 {
    %0 = linalg.generic #copy ins(%x : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
    %1 = linalg.generic #flip ins(%0 : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
  }
  return
}

// -----

#copy = {iterator_types = ["parallel", "parallel"],
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]}
func.func @f(%x: tensor<4x4xf32>, %n: index) {
  // expected-error @below {{holds an op that does not share its 3 row loops}}
  nnk.kernel flops %n rows 3 {
    %0 = linalg.generic #copy ins(%x : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
    %1 = linalg.generic #copy ins(%0 : tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{must yield its results}}
  %0 = nnk.kernel flops %n {
  } -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{goes row by row, and takes no tiling}}
  nnk.kernel flops %n rows 1 tiling #nnk.tiling<[2]> {
  }
  return
}

// -----

func.func @f(%n: index) {
  nnk.kernel flops %n {
    // expected-error @below {{cannot be within another kernel}}
    nnk.kernel flops %n {
    }
  }
  return
}

// -----

// expected-error @below {{must take buffers and scalars, and return nothing}}
nnk.func @k(%x: memref<4xf32>) {
  %n = arith.constant 0 : index
  nnk.return
}

// -----

// expected-error @below {{writes argument 0, which lacks 'nnk.written'}}
nnk.func @k(%buffer: !nnk.buffer, %x: f32) {
  %0 = nnk.view %buffer[] : memref<f32>
  memref.store %x, %0[] : memref<f32>
  nnk.return
}

// -----

// expected-error @below {{'nnk.written' is a flag on a buffer that an nnk.func takes}}
nnk.func @k(%n: index {nnk.written}) {
  %0 = arith.constant 0 : index
  nnk.return
}

// -----

func.func @f() {
  // expected-error @below {{expects parent op to be one of}}
  nnk.yield
}

// -----

func.func @f() {
  // expected-error @below {{expects parent op to be one of}}
  nnk.return
}

// -----

nnk.func @k(%n: index) {
  // expected-error @below {{needs a region that takes two indices}}
  nnk.parallel %n cycles %n {
  ^bb0(%begin: index):
  }
  nnk.return
}

// -----

nnk.func @k(%n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @below {{must be in a kernel, outside its loops}}
    nnk.parallel %n cycles %n {
    ^bb0(%begin: index, %end: index):
    }
  }
  nnk.return
}

// -----

nnk.func @k(%n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @below {{must be at the top of a function or of a parallel region}}
    %0 = nnk.scratch 64
  }
  nnk.return
}

// -----

nnk.func @k() {
  // expected-error @below {{takes a task's stack beyond 256 KB}}
  %0 = nnk.scratch 200000
  %1 = nnk.scratch 100000
  nnk.return
}

// -----

nnk.func @k() {
  // expected-error @below {{non-negative}}
  %0 = nnk.zeros -1
  nnk.return
}

// -----

nnk.func @k() {
  // expected-error @below {{must be in a launch or a shader}}
  nnk.barrier
  nnk.return
}

// -----

// expected-error @below {{attribute 'bytes' failed to satisfy constraint}}
%0 = nnk.parts -4

// -----

// expected-error @below {{requires attribute 'variant'}}
%0 = "nnk.fits"() : () -> i1
