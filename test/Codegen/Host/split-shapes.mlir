// RUN: nn-opt %s --nnk-split-shapes | FileCheck %s

// CHECK-LABEL: nnk.host shapes @nn_model_shapes
// CHECK: cf.assert %{{.*}}, "on an extent"
// CHECK-NOT: cf.assert
// CHECK: nnk.shapes
// CHECK-LABEL: nnk.host run @nn_model_run
// CHECK-NOT: "on an extent"
// CHECK: cf.assert %{{.*}}, "on data"
// CHECK-NEXT: nnk.return
nnk.host run @nn_model_run {
  %zero = arith.constant 0 : index
  %n = nnk.input_dim 0
  %fits = arith.cmpi sgt, %n, %zero : index
  cf.assert %fits, "on an extent"
  %buffer = nnk.base input
  %view = nnk.view %buffer[] : memref<i1>
  %holds = memref.load %view[] : memref<i1>
  cf.assert %holds, "on data"
  nnk.shapes[%n] workspace %zero
  nnk.return
}
