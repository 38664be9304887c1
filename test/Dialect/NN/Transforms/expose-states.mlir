// RUN: nn-opt %s --split-input-file --verify-diagnostics --nn-expose-states | FileCheck %s

!x = tensor<?x1x1xf32>
!w = tensor<1x4x1xf32>
!h = tensor<1x1x1xf32>

// The caller already owns the first h.
// CHECK-LABEL: func @stack
// CHECK-SAME: %arg3: tensor<1x1x1xf32> {nn.name = "initial_c0", nn.state = 0 : i64}
// CHECK-SAME: %arg4: tensor<1x1x1xf32> {nn.name = "initial_h1", nn.state = 1 : i64}
// CHECK-SAME: -> (tensor<?x1x1xf32>, tensor<1x1x1xf32> {nn.name = "final_c0", nn.state = 0 : i64}, tensor<1x1x1xf32> {nn.name = "final_h1", nn.state = 1 : i64})
// CHECK: %{{.*}}, %{{.*}}, %[[C:.*]] = nn.lstm {{.*}} initial_h = %arg2 initial_c = %arg3
// CHECK: %[[Y:.*]], %[[H:.*]] = nn.rnn {{.*}} initial_h = %arg4
// CHECK: return %[[Y]], %[[C]], %[[H]]
func.func @stack(%x: !x, %w: !w, %h: !h) -> !x {
  %a:3 = nn.lstm %x, %w, %w initial_h = %h order = TNC : (!x, !w, !w, !h) -> (!x, !h, !h)
  %zero = arith.constant dense<0.0> : tensor<f32>
  %zeros = nn.broadcast %zero shape = [1, 1, 1] : (tensor<f32>) -> !h
  %b:2 = nn.rnn %a#0, %h, %h initial_h = %zeros order = TNC : (!x, !h, !h, !h) -> (!x, !h)
  return %b#0 : !x
}

// -----

!t = tensor<1x1x1xf32>

func.func @every_refusal_at_once(%x: !t, %condition: i1) {
  // expected-error @below {{cannot stream 'nn.rnn': its direction is reverse, and a backward pass needs the whole sequence}}
  %a:2 = nn.rnn %x, %x, %x order = TNC direction = reverse : (!t, !t, !t) -> (!t, !t)
  // expected-error @below {{its initial h is neither zero nor an input}}
  %b:2 = nn.rnn %x, %x, %x initial_h = %a#1 order = TNC : (!t, !t, !t, !t) -> (!t, !t)
  %one = arith.constant dense<1.0> : !t
  // expected-error @below {{its initial h is neither zero nor an input}}
  %c:2 = nn.rnn %x, %x, %x initial_h = %one order = TNC : (!t, !t, !t, !t) -> (!t, !t)
  // expected-error @below {{repeat_masked reads the output of the previous chunk}}
  %d:2 = nn.rnn %x, %x, %x order = TNC repeat_masked : (!t, !t, !t) -> (!t, !t)
  scf.if %condition {
    // expected-error @below {{it is inside control flow}}
    %e:2 = nn.rnn %x, %x, %x order = TNC : (!t, !t, !t) -> (!t, !t)
  }
  return
}

// -----

// expected-error @below {{cannot stream 'stateless': it has no recurrent layer}}
func.func @stateless() { return }
