// RUN: nn-opt %s --nn-remove-last-softmax | FileCheck %s
// RUN: nn-opt %s --nn-optimize=remove-last-softmax | FileCheck %s
// RUN: nn-opt %s --nn-optimize | FileCheck %s --check-prefix=DEFAULT

// DEFAULT-COUNT-3: nn.softmax

// CHECK-LABEL: func private @attention
// CHECK-NEXT: nn.softmax
func.func private @attention(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = nn.softmax %x axis = 0 : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func @main
// CHECK: %[[USED:.*]] = nn.softmax
// CHECK-NEXT: %[[LOGITS:.*]] = nn.log
// CHECK-NEXT: return %[[USED]], %[[LOGITS]]
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = call @attention(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %used = nn.softmax %0 axis = 0 : tensor<4xf32>
  %1 = nn.log %used : tensor<4xf32>
  %last = nn.softmax %1 axis = 0 : tensor<4xf32>
  return %used, %last : tensor<4xf32>, tensor<4xf32>
}
