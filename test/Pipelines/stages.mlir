// Each stage runs alone, on text that the one before printed.
// RUN: nn-opt %s --nn-prepare | nn-opt --nn-to-kernels=target=x86-64-v3 | nn-opt --nn-to-host \
// RUN:   | nn-opt --nn-to-vector=target=x86-64-v3 -o %t
// RUN: FileCheck %s --check-prefix=VECTOR < %t
// RUN: nn-opt %t --nn-finalize | FileCheck %s --check-prefix=LLVM
// RUN: nn-opt %s --nn-to-llvm=target=aarch64 | FileCheck %s --check-prefix=LLVM
// RUN: nn-opt %s --nn-to-llvm=reference | FileCheck %s --check-prefix=PLAIN
// A later stage takes the module's target, and no other.
// RUN: nn-opt %s --nn-prepare --nn-to-kernels=target=x86-64-v3 --nn-to-host -o %t.host
// RUN: nn-opt %t.host --nn-to-vector | FileCheck %s --check-prefix=VECTOR
// RUN: not nn-opt %t.host --nn-to-vector=target=aarch64 2>&1 | FileCheck %s --check-prefix=CLASH
// RUN: not nn-opt %s --nn-to-llvm=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// The twelve sums of the tile are iteration arguments, and exp is a polynomial.
// VECTOR: nnk.parallel
// VECTOR: %{{[0-9]+}}:12 = scf.for
// VECTOR-COUNT-48: vector.fma {{.*}} : vector<8xf32>
// VECTOR-NOT: math.exp

// LLVM: nn.inputs = [{name = "x", type = tensor<600x256xf32>}]
// LLVM-DAG: llvm.func @nn_model_shapes(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i32
// LLVM-DAG: llvm.call @nnrt_{{parallel|balanced}}_for
// LLVM-DAG: llvm.mlir.global external constant @nn_weights(dense_resource<weights> : tensor<16384xi8>)

// PLAIN-NOT: vector<
// PLAIN: llvm.intr.exp
// PLAIN-NOT: vector<

// CLASH: the module's target is 'x86-64-v3', so it cannot be compiled for 'aarch64'
// UNKNOWN: unknown target 'z80'
func.func @layer(%x: tensor<600x256xf32> {nn.name = "x"}) -> tensor<600x16xf32> {
  %w = arith.constant dense<0.5> : tensor<256x16xf32>
  %0 = nn.matmul %x, %w : (tensor<600x256xf32>, tensor<256x16xf32>) -> tensor<600x16xf32>
  %1 = nn.exp %0 : tensor<600x16xf32>
  return %1 : tensor<600x16xf32>
}
