// One step of an image captioner. The first row reads a word, and the second an image.
// RUN: %compare_with_numpy %s

// NUMPY: word, use_word, use_image = [[7, 30]], [[1], [0]], [[0], [1]]
// NUMPY: x = table[np.array(word)] * use_word + image * use_image
// NUMPY: _, new_h, new_c = recurrent.layer("lstm", x, w, r, initial_h=h, initial_c=c)
// NUMPY: powers = np.exp(new_h[0] @ out + bias)
// NUMPY: expected = [powers / powers.sum(1, keepdims=True), new_h, new_c]

!state = tensor<1x2x24xf32>
!words = tensor<2x50xf32>

func.func @main(%word: tensor<1x2xi32>, %image: tensor<1x2x24xf32>, %use_word: tensor<2x1xf32>,
                %use_image: tensor<2x1xf32>, %h: tensor<1x2x24xf32>, %c: tensor<1x2x24xf32>,
                %table: tensor<50x24xf32>, %w: tensor<1x96x24xf32>, %r: tensor<1x96x24xf32>,
                %out: tensor<24x50xf32>, %bias: tensor<50xf32>) -> (!words, !state, !state) {
  %0 = nn.embedding %word, %table order = CN : (tensor<1x2xi32>, tensor<50x24xf32>) -> !state
  %1 = nn.mul %0, %use_word : (!state, tensor<2x1xf32>) -> !state
  %2 = nn.mul %image, %use_image : (!state, tensor<2x1xf32>) -> !state
  %x = nn.add %1, %2 : !state
  %y, %new_h, %new_c = nn.lstm %x, %w, %r initial_h = %h initial_c = %c order = TNC
      : (!state, tensor<1x96x24xf32>, tensor<1x96x24xf32>, !state, !state) -> (!state, !state, !state)
  %3 = nn.reshape %y shape = [2, 24] : (!state) -> tensor<2x24xf32>
  %4 = nn.linear %3, %out order = NC weight_order = CN : (tensor<2x24xf32>, tensor<24x50xf32>) -> !words
  %5 = nn.axiswise_bias %4, %bias order = NC axis = C : (!words, tensor<50xf32>) -> !words
  %probabilities = nn.softmax %5 axis = 1 : !words
  return %probabilities, %new_h, %new_c : !words, !state, !state
}
