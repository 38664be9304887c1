// Ten steps of an LSTM from 128 to 64, from a given state.
// RUN: %compare_with_numpy %s

// NUMPY: w, r = w / 8, r / 8
// NUMPY: y, _, final_c = recurrent.layer("lstm", x, w, r, bias=b, initial_h=h, initial_c=c)
// NUMPY: expected = [y, final_c]

!state = tensor<1x1x64xf32>

func.func @main(%x: tensor<10x1x128xf32>, %w: tensor<1x256x128xf32>, %r: tensor<1x256x64xf32>,
                %b: tensor<1x256xf32>, %h: tensor<1x1x64xf32>, %c: tensor<1x1x64xf32>)
    -> (tensor<10x1x64xf32>, !state) {
  %y, %final_h, %final_c = nn.lstm %x, %w, %r bias = %b initial_h = %h initial_c = %c order = TNC
      : (tensor<10x1x128xf32>, tensor<1x256x128xf32>, tensor<1x256x64xf32>, tensor<1x256xf32>,
         !state, !state) -> (tensor<10x1x64xf32>, !state, !state)
  return %y, %final_c : tensor<10x1x64xf32>, !state
}
