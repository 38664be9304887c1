// Upstream passes inline, deduplicate, hoist and delete compute ops, but not checks.
// RUN: nn-opt %s --inline --loop-invariant-code-motion --cse | FileCheck %s

func.func private @layer(%x: tensor<4xf32>, %valid: tensor<i1>) -> tensor<4xf32> {
  %unused = nn.exp %x : tensor<4xf32>
  %y = nn.tanh %x : tensor<4xf32>
  nn.check %valid, "invalid" : tensor<i1>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func @main
// CHECK-NOT: nn.exp
// CHECK: %[[Y:.*]] = nn.tanh
// CHECK-NOT: nn.tanh
// CHECK: scf.for
// CHECK-COUNT-2: nn.check
// CHECK-NEXT: nn.mul %{{.*}}, %[[Y]]
// CHECK-NEXT: nn.add %{{.*}}, %[[Y]]
func.func @main(%x: tensor<4xf32>, %valid: tensor<i1>, %n: index) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%h = %x) -> tensor<4xf32> {
    %a = func.call @layer(%x, %valid) : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
    %b = func.call @layer(%x, %valid) : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
    %0 = nn.mul %h, %a : tensor<4xf32>
    %1 = nn.add %0, %b : tensor<4xf32>
    scf.yield %1 : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}
