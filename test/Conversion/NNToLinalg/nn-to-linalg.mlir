// The forms that code generators rely on. test/Conversion checks the values.
// RUN: nn-opt %s --allow-unregistered-dialect --nn-to-linalg='checks=false named=false' --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @broadcasts_through_maps
// CHECK: linalg.generic
// CHECK-SAME: affine_map<(d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d1)>
// CHECK: arith.extf
// CHECK: arith.addf %{{.*}} : f32
// CHECK: arith.truncf
func.func @broadcasts_through_maps(%a: tensor<?x1xf16>, %b: tensor<8xf16>) -> tensor<?x8xf16> {
  %y = nn.add %a, %b : (tensor<?x1xf16>, tensor<8xf16>) -> tensor<?x8xf16>
  return %y : tensor<?x8xf16>
}

// CHECK-LABEL: func @windows_gather
// CHECK: iterator_types = ["parallel", "parallel", "parallel"]
// CHECK: scf.for
// CHECK: arith.minsi
// CHECK: arith.maxsi
// CHECK: tensor.extract %arg0
// CHECK-NEXT: arith.maximumf
func.func @windows_gather(%x: tensor<1x8x4xf32>) -> tensor<1x8x4xf32> {
  %y = nn.max_pool %x order = NWC kernel = [2] pads_end = [1] : (tensor<1x8x4xf32>) -> tensor<1x8x4xf32>
  return %y : tensor<1x8x4xf32>
}

// CHECK-LABEL: func @reshapes_keep_matching_axes_apart
// CHECK-NOT: tensor.collapse_shape
// CHECK: tensor.expand_shape %arg0 {{\[\[}}0], [1, 2]]
func.func @reshapes_keep_matching_axes_apart(%x: tensor<?x12xf32>) -> tensor<?x3x4xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x12xf32>
  %y = nn.reshape %x shape = [%n, 3, 4] : (tensor<?x12xf32>) -> tensor<?x3x4xf32>
  return %y : tensor<?x3x4xf32>
}

// CHECK-LABEL: func @foreign_ops_stay
// CHECK: "other.region"
// CHECK: "other.source"
// CHECK: linalg.generic
// CHECK: "other.sink"
func.func @foreign_ops_stay() {
  "other.region"() ({
    %x = "other.source"() : () -> tensor<?xf32>
    %y = nn.relu %x : tensor<?xf32>
    "other.sink"(%y) : (tensor<?xf32>) -> ()
  }) : () -> ()
  return
}
