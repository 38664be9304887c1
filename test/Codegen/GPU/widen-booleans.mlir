// RUN: nn-opt %s --pass-pipeline='builtin.module(gpu.module(nnk-widen-booleans))' | FileCheck %s

gpu.module @shader {
  // CHECK-LABEL: gpu.func @order
  // CHECK-NEXT: %[[A:.*]] = arith.extsi %arg0 : i1 to i32
  // CHECK-NEXT: %[[B:.*]] = arith.extsi %arg1 : i1 to i32
  // CHECK-NEXT: arith.cmpi slt, %[[A]], %[[B]] : i32
  gpu.func @order(%a: i1, %b: i1) -> i1 {
    %y = arith.cmpi slt, %a, %b : i1
    gpu.return %y : i1
  }

  // CHECK-LABEL: gpu.func @divide
  // CHECK-COUNT-2: arith.extui {{.*}} : vector<4xi1> to vector<4xi32>
  // CHECK-NEXT: %[[WIDE:.*]] = arith.divui
  // CHECK-NEXT: %[[Y:.*]] = arith.trunci %[[WIDE]] : vector<4xi32> to vector<4xi1>
  // CHECK-NEXT: gpu.return %[[Y]]
  gpu.func @divide(%a: vector<4xi1>, %b: vector<4xi1>) -> vector<4xi1> {
    %y = arith.divui %a, %b : vector<4xi1>
    gpu.return %y : vector<4xi1>
  }

  // CHECK-LABEL: gpu.func @logic
  // CHECK-NEXT: arith.cmpi ne, %arg0, %arg1 : i1
  // CHECK-NEXT: arith.andi {{.*}} : i1
  // CHECK-NEXT: gpu.return
  gpu.func @logic(%a: i1, %b: i1) -> i1 {
    %0 = arith.cmpi ne, %a, %b : i1
    %y = arith.andi %0, %a : i1
    gpu.return %y : i1
  }
}
