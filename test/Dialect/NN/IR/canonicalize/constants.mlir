// Small constants fold. test/Conversion compares the values of every op with NumPy.
// RUN: nn-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @shape_arithmetic
// CHECK-NEXT: arith.constant dense<[8, 4, 6, 8]>
// CHECK-NEXT: return
func.func @shape_arithmetic() -> tensor<4xi64> {
  %shape = arith.constant dense<[2, 3, 4]> : tensor<3xi64>
  %last = arith.constant dense<-1> : tensor<1xi64>
  %0 = nn.add %shape, %shape : tensor<3xi64>
  %1 = nn.gather %0, %last axis = 0 : (tensor<3xi64>, tensor<1xi64>) -> tensor<1xi64>
  %2 = nn.concat %1, %0 axis = 0 : (tensor<1xi64>, tensor<3xi64>) -> tensor<?xi64>
  %3 = tensor.cast %2 : tensor<?xi64> to tensor<4xi64>
  return %3 : tensor<4xi64>
}

// CHECK-LABEL: func @splats_of_any_size
// CHECK-NEXT: arith.constant dense<3.000000e+00> : tensor<100000x100000xf32>
// CHECK-NEXT: return
func.func @splats_of_any_size() -> tensor<100000x100000xf32> {
  %0 = arith.constant dense<9.0> : tensor<f32>
  %1 = nn.broadcast %0 shape = [100000, 100000] : (tensor<f32>) -> tensor<100000x100000xf32>
  %2 = nn.sqrt %1 : tensor<100000x100000xf32>
  return %2 : tensor<100000x100000xf32>
}

// CHECK-LABEL: func @no_blowing_up
// CHECK: nn.tile
func.func @no_blowing_up() -> tensor<2000xf32> {
  %0 = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = nn.tile %0 repeats = [1000] : (tensor<2xf32>) -> tensor<2000xf32>
  return %1 : tensor<2000xf32>
}

// CHECK-LABEL: func @errors_are_left_to_run_time
// CHECK: nn.div
// CHECK: nn.gather
// CHECK-NOT: "holds"
// CHECK: "fails"
func.func @errors_are_left_to_run_time() -> (tensor<2xi32>, tensor<2xi32>) {
  %x = arith.constant dense<[0, 2]> : tensor<2xi32>
  %0 = nn.div %x, %x : tensor<2xi32>
  %1 = nn.gather %x, %x axis = 0 : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %all = nn.equal %x, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
  nn.check %all, "holds" : tensor<2xi1>
  %some = nn.cast %x : (tensor<2xi32>) -> tensor<2xi1>
  nn.check %some, "fails" : tensor<2xi1>
  return %0, %1 : tensor<2xi32>, tensor<2xi32>
}
