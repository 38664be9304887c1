// RUN: nn-opt %s --nn-check-linalg | FileCheck %s

#id = affine_map<(i) -> (i)>

// CHECK-LABEL: func @lookup
// CHECK: cf.assert {{.*}}extent 0 of operand 1 does not fit the other operands
// CHECK: %[[FINE:.*]] = linalg.generic
// CHECK: arith.cmpi ult
// CHECK: nn.check %[[FINE]], "linalg.generic at check-linalg.mlir:{{.*}}: an index is out of range"
// CHECK-NOT: cf.assert
func.func @lookup(%ids: tensor<?xi8>, %table: tensor<200xf32>, %init: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%ids : tensor<?xi8>) outs(%init : tensor<?xf32>) {
  ^bb0(%id: i8, %old: f32):
    %at = arith.index_castui %id : i8 to index
    %entry = tensor.extract %table[%at] : tensor<200xf32>
    linalg.yield %entry : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: func @every_byte_has_an_entry
// CHECK-NEXT: linalg.generic
// CHECK-NOT: nn.check
func.func @every_byte_has_an_entry(%ids: tensor<9xi8>, %table: tensor<256xf32>, %init: tensor<9xf32>) -> tensor<9xf32> {
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%ids : tensor<9xi8>) outs(%init : tensor<9xf32>) {
  ^bb0(%id: i8, %old: f32):
    %at = arith.index_castui %id : i8 to index
    %entry = tensor.extract %table[%at] : tensor<256xf32>
    linalg.yield %entry : f32
  } -> tensor<9xf32>
  return %y : tensor<9xf32>
}
