// RUN: %plugin_opt %s --verify-diagnostics --mlir-print-local-scope \
// RUN:   --pass-pipeline='builtin.module(func.func(test-affine-reify-value-bounds{reify-to-func-args}))' | FileCheck %s

// CHECK-LABEL: func @exact
// CHECK: %[[H:.*]] = tensor.dim %arg0, %c1
// CHECK: %[[ROWS:.*]] = affine.apply affine_map<()[s0] -> ((s0 + 1) floordiv 2)>()[%[[H]]]
// CHECK: return %[[ROWS]]
func.func @exact(%x: tensor<1x?x3xf32>, %w: tensor<3x3x8xf32>) -> index {
  %y = nn.conv %x, %w order = NWC weight_order = WCN strides = [2] pads_begin = [1] pads_end = [1]
      : (tensor<1x?x3xf32>, tensor<3x3x8xf32>) -> tensor<1x?x8xf32>
  %z = nn.relu %y : tensor<1x?x8xf32>
  %rows = "test.reify_bound"(%z) {dim = 1} : (tensor<1x?x8xf32>) -> index
  return %rows : index
}

// CHECK-LABEL: func @sums
func.func @sums(%x: tensor<?x4xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %both = nn.concat %x, %x axis = 0 : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
  %turned = nn.transpose %both permutation = [1, 0] : (tensor<?x4xf32>) -> tensor<4x?xf32>
  %padded = nn.pad %turned low = [0, %n] high = [0, 3] : (tensor<4x?xf32>) -> tensor<4x?xf32>
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %columns = tensor.dim %padded, %c1 : tensor<4x?xf32>
  %wanted = affine.apply affine_map<()[s0, s1] -> (s0 * 2 + s1 + 3)>()[%rows, %n]
  // expected-remark @below {{true}}
  "test.compare"(%columns, %wanted) : (index, index) -> ()
  return
}

// CHECK-LABEL: func @slices_only_shrink
func.func @slices_only_shrink(%x: tensor<?xf32>, %end: index) {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %any = nn.slice %x axes = [0] starts = [2] ends = [%end] steps = [1] : (tensor<?xf32>) -> tensor<?xf32>
  %whole = tensor.dim %x, %c0 : tensor<?xf32>
  %part = tensor.dim %any, %c0 : tensor<?xf32>
  // expected-remark @below {{true}}
  "test.compare"(%part, %whole) {cmp = "LE"} : (index, index) -> ()
  // expected-error @below {{unknown}}
  "test.compare"(%part, %c5) {cmp = "LE"} : (index, index) -> ()
  return
}
