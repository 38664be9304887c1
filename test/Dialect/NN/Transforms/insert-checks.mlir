// RUN: nn-opt %s --nn-insert-checks | FileCheck %s

// A requirement is asserted once, on the arguments' extents.
// CHECK-LABEL: func @extents
// CHECK-DAG: %[[A:.*]] = tensor.dim %arg0
// CHECK-DAG: %[[B:.*]] = tensor.dim %arg1
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %[[B]], %[[A]]
// CHECK-NEXT: cf.assert %[[SAME]], "nn.add 'first': extent 0 of operand 1 must be the extent that the other operands imply"
// CHECK-NOT: cf.assert
// CHECK: nn.mul
// CHECK: cf.assert %{{.*}}, "nn.relu at insert-checks.mlir:{{[0-9]+}}:8: extent 0 of the result must be 4"
func.func @extents(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<4xf32> {
  %0 = nn.add %a, %b : tensor<?xf32> loc("first")
  %1 = nn.mul %0, %b : tensor<?xf32>
  %2 = nn.relu %1 : (tensor<?xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: func @nothing_to_check
// CHECK-NOT: cf.assert
// CHECK-NOT: nn.check
// CHECK: return
func.func @nothing_to_check(%x: tensor<?x6xi32>) -> tensor<?x2xi32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x6xi32>
  %i = arith.constant dense<[-6, 5]> : tensor<2xi32>
  %0 = nn.reshape %x shape = [2, %n, 3] : (tensor<?x6xi32>) -> tensor<2x?x3xi32>
  %1 = nn.reshape %0 shape = [-1, 6] : (tensor<2x?x3xi32>) -> tensor<?x6xi32>
  %2 = nn.add %1, %x : tensor<?x6xi32>
  %3 = nn.gather %2, %i axis = 1 : (tensor<?x6xi32>, tensor<2xi32>) -> tensor<?x2xi32>
  %4 = nn.div %3, %i : (tensor<?x2xi32>, tensor<2xi32>) -> tensor<?x2xi32>
  return %4 : tensor<?x2xi32>
}

// CHECK-LABEL: func @data
// CHECK: scf.if
// CHECK: nn.check %{{.*}}, "nn.embedding 'words': an id is out of range [0, 4]"
func.func @data(%c: i1, %ids: tensor<2xi32>, %table: tensor<5x3xf32>) {
  scf.if %c {
    %0 = nn.embedding %ids, %table order = CN
        : (tensor<2xi32>, tensor<5x3xf32>) -> tensor<2x3xf32> loc("words")
  }
  return
}
