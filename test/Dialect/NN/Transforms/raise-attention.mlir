// RUN: nn-opt %s --split-input-file --nn-raise-attention --canonicalize | FileCheck %s

!q = tensor<1x4x?x8xf32>
!k = tensor<1x2x?x8xf32>
!s = tensor<1x4x?x?xf32>

// Repeated heads, a mask from positions and padding, and the guard against NaN.
// CHECK-LABEL: func @decoder
// CHECK-NOT: nn.
// CHECK: nn.attention %arg0, %arg1, %arg1 mask = %arg2 highest = %arg3 scale = 2.500000e-01 zero_nan
// CHECK-NEXT: return
func.func @decoder(%q: !q, %k: !k, %real: tensor<1x1x1x?xi1>, %past: index) -> !q {
  %two = arith.constant 2 : index
  %queries = tensor.dim %q, %two : !q
  %keys = tensor.dim %k, %two : !k
  %a = nn.reshape %k shape = [1, 2, 1, %keys, 8] : (!k) -> tensor<1x2x1x?x8xf32>
  %b = nn.broadcast %a shape = [1, 2, 2, %keys, 8] : (tensor<1x2x1x?x8xf32>) -> tensor<1x2x2x?x8xf32>
  %heads = nn.reshape %b shape = [1, 4, %keys, 8] : (tensor<1x2x2x?x8xf32>) -> !q
  %turned = nn.transpose %heads permutation = [0, 1, 3, 2] : (!q) -> tensor<1x4x8x?xf32>
  %products = nn.matmul %q, %turned : (!q, tensor<1x4x8x?xf32>) -> !s
  %four = arith.constant dense<4.0> : tensor<f32>
  %scaled = nn.div %products, %four : (!s, tensor<f32>) -> !s

  %number = arith.index_cast %past : index to i64
  %offset = tensor.from_elements %number : tensor<i64>
  %i = nn.iota shape = [%queries, 1] axis = 0 : tensor<?x1xi64>
  %j = nn.iota shape = [%keys] axis = 0 : tensor<?xi64>
  %position = nn.add %i, %offset : (tensor<?x1xi64>, tensor<i64>) -> tensor<?x1xi64>
  %earlier = nn.less_equal %j, %position : (tensor<?xi64>, tensor<?x1xi64>) -> tensor<?x?xi1>
  %seen = nn.and %earlier, %real : (tensor<?x?xi1>, tensor<1x1x1x?xi1>) -> tensor<1x1x?x?xi1>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %never = arith.constant dense<0xFF800000> : tensor<f32>
  %bias = nn.select %seen, %zero, %never
      : (tensor<1x1x?x?xi1>, tensor<f32>, tensor<f32>) -> tensor<1x1x?x?xf32>
  %scores = nn.add %scaled, %bias : (!s, tensor<1x1x?x?xf32>) -> !s

  %shares = nn.softmax %scores axis = 3 : !s
  %nan = nn.not_equal %shares, %shares : (!s, !s) -> tensor<1x4x?x?xi1>
  %guarded = nn.select %nan, %zero, %shares : (tensor<1x4x?x?xi1>, tensor<f32>, !s) -> !s
  %y = nn.matmul %guarded, %heads : (!s, !q) -> !q
  return %y : !q
}

// -----

!t = tensor<2x3x3xf32>

// A stored triangle is a band, and a tanh between two scales a cap.
// CHECK-LABEL: func @capped
// CHECK: %[[ZERO:.*]] = arith.constant 0 : index
// CHECK: nn.attention {{.*}} highest = %[[ZERO]] scale = 1.000000e+00 soft_cap = 4.000000e+00 fill = -1.000000e+09 replace
func.func @capped(%q: !t, %k: !t, %v: !t) -> !t {
  %cap = arith.constant dense<4.0> : tensor<f32>
  %fill = arith.constant dense<-1.0e9> : tensor<f32>
  %later = arith.constant dense<[[false, true, true], [false, false, true], [false, false, false]]>
      : tensor<3x3xi1>
  %a = nn.matmul %q, %k : (!t, !t) -> !t
  %b = nn.div %a, %cap : (!t, tensor<f32>) -> !t
  %c = nn.tanh %b : !t
  %d = nn.mul %c, %cap : (!t, tensor<f32>) -> !t
  %e = nn.select %later, %fill, %d : (tensor<3x3xi1>, tensor<f32>, !t) -> !t
  %f = nn.softmax %e axis = 2 : !t
  %y = nn.matmul %f, %v : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @look_alikes
// CHECK-NOT: nn.attention
func.func @look_alikes(%q: !t, %k: !t, %v: !t) -> (!t, !t, !t, !t) {
  %a = nn.matmul %q, %k : (!t, !t) -> !t
  %down = nn.softmax %a axis = 1 : !t
  %other_axis = nn.matmul %down, %v : (!t, !t) -> !t

  %b = nn.matmul %k, %q : (!t, !t) -> !t
  %read = nn.softmax %b axis = 2 : !t
  %shared = nn.matmul %read, %v : (!t, !t) -> !t

  %c = nn.matmul %q, %v : (!t, !t) -> !t
  %right = nn.softmax %c axis = 2 : !t
  %other_side = nn.matmul %v, %right : (!t, !t) -> !t
  return %other_axis, %read, %shared, %other_side : !t, !t, !t, !t
}
