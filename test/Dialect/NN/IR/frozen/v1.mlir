// Every op and option as version 1 wrote it. Never change this file or v1.mlirbc: they
// stand for users' files. New ops go in a new pair.
// RUN: grep '^[^/]' %s > %t
// RUN: nn-opt %s --verify-roundtrip | grep . | diff %t -
// RUN: nn-opt %S/v1.mlirbc | grep . | diff %t -
module {
  func.func @abs(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.abs %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @acos(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.acos %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @acosh(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.acosh %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @add(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.add %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @and(%arg0: tensor<?x8xi1>, %arg1: tensor<8xi1>) -> tensor<?x8xi1> {
    %0 = nn.and %arg0, %arg1 : (tensor<?x8xi1>, tensor<8xi1>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @argmax(%arg0: tensor<?x10xf32>) -> tensor<?x1xi64> {
    %0 = nn.argmax %arg0 axis = 1 keep_dims : (tensor<?x10xf32>) -> tensor<?x1xi64>
    return %0 : tensor<?x1xi64>
  }
  func.func @argmin(%arg0: tensor<?x10xf32>) -> tensor<?x1xi64> {
    %0 = nn.argmin %arg0 axis = 1 keep_dims : (tensor<?x10xf32>) -> tensor<?x1xi64>
    return %0 : tensor<?x1xi64>
  }
  func.func @asin(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.asin %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @asinh(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.asinh %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @atan(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.atan %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @atanh(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.atanh %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @average_pool(%arg0: tensor<?x3x5xf32>) -> tensor<?x3x3xf32> {
    %0 = nn.average_pool %arg0 order = NCW kernel = [2] strides = [2] rounding = ceil divisor = padded : (tensor<?x3x5xf32>) -> tensor<?x3x3xf32>
    return %0 : tensor<?x3x3xf32>
  }
  func.func @axiswise_bias(%arg0: tensor<?x4x5x3xf32>, %arg1: tensor<3xf32>) -> tensor<?x4x5x3xf32> {
    %0 = nn.axiswise_bias %arg0, %arg1 order = NHWC axis = C : (tensor<?x4x5x3xf32>, tensor<3xf32>) -> tensor<?x4x5x3xf32>
    return %0 : tensor<?x4x5x3xf32>
  }
  func.func @axiswise_scale(%arg0: tensor<?x4x5x3xf32>, %arg1: tensor<3xf32>) -> tensor<?x4x5x3xf32> {
    %0 = nn.axiswise_scale %arg0, %arg1 order = NHWC axis = C : (tensor<?x4x5x3xf32>, tensor<3xf32>) -> tensor<?x4x5x3xf32>
    return %0 : tensor<?x4x5x3xf32>
  }
  func.func @broadcast(%arg0: tensor<4x1xf32>, %arg1: index) -> tensor<?x4x8xf32> {
    %0 = nn.broadcast %arg0 shape = [%arg1, 4, 8] : (tensor<4x1xf32>) -> tensor<?x4x8xf32>
    return %0 : tensor<?x4x8xf32>
  }
  func.func @cast(%arg0: tensor<?x8xi8>) -> tensor<?x8xf32> {
    %0 = nn.cast %arg0 from_unsigned : (tensor<?x8xi8>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @ceil(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.ceil %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @check(%arg0: tensor<?xi1>) {
    nn.check %arg0, "an id is out of range" : tensor<?xi1>
    return
  }
  func.func @clipped_relu(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.clipped_relu %arg0 cap = 6.000000e+00 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @col2im(%arg0: tensor<2x?x5x18xf32>, %arg1: index) -> tensor<2x?x5x2xf32> {
    %0 = nn.col2im %arg0 order = NHWC result_order = NHWC kernel = [3, 3] size = [%arg1, 5] pads_begin = [1, 1] pads_end = [1, 1] : (tensor<2x?x5x18xf32>) -> tensor<2x?x5x2xf32>
    return %0 : tensor<2x?x5x2xf32>
  }
  func.func @concat(%arg0: tensor<?x3xf32>, %arg1: tensor<?x5xf32>) -> tensor<?x8xf32> {
    %0 = nn.concat %arg0, %arg1 axis = 1 : (tensor<?x3xf32>, tensor<?x5xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @conv(%arg0: tensor<?x8x8x3xf32>, %arg1: tensor<3x3x3x16xf32>) -> tensor<?x4x4x16xf32> {
    %0 = nn.conv %arg0, %arg1 order = NHWC weight_order = HWCN strides = [2, 2] pads_begin = [1, 1] pads_end = [1, 1] : (tensor<?x8x8x3xf32>, tensor<3x3x3x16xf32>) -> tensor<?x4x4x16xf32>
    return %0 : tensor<?x4x4x16xf32>
  }
  func.func @cos(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.cos %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @cosh(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.cosh %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @cumsum(%arg0: tensor<?x10xf32>) -> tensor<?x10xf32> {
    %0 = nn.cumsum %arg0 axis = 1 exclusive : tensor<?x10xf32>
    return %0 : tensor<?x10xf32>
  }
  func.func @deconv(%arg0: tensor<?x4x5x5xf32>, %arg1: tensor<4x2x3x3xf32>) -> tensor<?x2x10x10xf32> {
    %0 = nn.deconv %arg0, %arg1 order = NCHW weight_order = CNHW strides = [2, 2] pads_begin = [1, 1] pads_end = [1, 1] output_padding = [1, 1] : (tensor<?x4x5x5xf32>, tensor<4x2x3x3xf32>) -> tensor<?x2x10x10xf32>
    return %0 : tensor<?x2x10x10xf32>
  }
  func.func @depth2space(%arg0: tensor<?x2x3x12xf32>) -> tensor<?x4x6x3xf32> {
    %0 = nn.depth2space %arg0 order = NHWC block = 2 : (tensor<?x2x3x12xf32>) -> tensor<?x4x6x3xf32>
    return %0 : tensor<?x4x6x3xf32>
  }
  func.func @div(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.div %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @elu(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.elu %arg0 alpha = 5.000000e-01 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @embedding(%arg0: tensor<?x?xi32>, %arg1: tensor<5x3xf32>) -> tensor<?x?x3xf32> {
    %0 = nn.embedding %arg0, %arg1 order = CN : (tensor<?x?xi32>, tensor<5x3xf32>) -> tensor<?x?x3xf32>
    return %0 : tensor<?x?x3xf32>
  }
  func.func @equal(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xi1> {
    %0 = nn.equal %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @erf(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.erf %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @exp(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.exp %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @floor(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.floor %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @gather(%arg0: tensor<?x9x4xf32>, %arg1: tensor<2x3xi64>) -> tensor<?x2x3x4xf32> {
    %0 = nn.gather %arg0, %arg1 axis = 1 : (tensor<?x9x4xf32>, tensor<2x3xi64>) -> tensor<?x2x3x4xf32>
    return %0 : tensor<?x2x3x4xf32>
  }
  func.func @gather_elements(%arg0: tensor<4x9xf32>, %arg1: tensor<4x2xi64>) -> tensor<4x2xf32> {
    %0 = nn.gather_elements %arg0, %arg1 axis = 1 : (tensor<4x9xf32>, tensor<4x2xi64>) -> tensor<4x2xf32>
    return %0 : tensor<4x2xf32>
  }
  func.func @gelu(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.gelu %arg0 approximate : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @greater(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xi1> {
    %0 = nn.greater %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @greater_equal(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xi1> {
    %0 = nn.greater_equal %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @gru(%arg0: tensor<2x?x3xf32>, %arg1: tensor<1x12x3xf32>, %arg2: tensor<1x12x4xf32>, %arg3: tensor<1x2x4xf32>) -> (tensor<2x?x4xf32>, tensor<1x2x4xf32>) {
    %sequence, %final_h = nn.gru %arg0, %arg1, %arg2 initial_h = %arg3 order = NTC linear_before_reset : (tensor<2x?x3xf32>, tensor<1x12x3xf32>, tensor<1x12x4xf32>, tensor<1x2x4xf32>) -> (tensor<2x?x4xf32>, tensor<1x2x4xf32>)
    return %sequence, %final_h : tensor<2x?x4xf32>, tensor<1x2x4xf32>
  }
  func.func @hard_sigmoid(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.hard_sigmoid %arg0 slope = 2.000000e-01 offset = 5.000000e-01 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @im2col(%arg0: tensor<?x5x5x2xf32>) -> tensor<18x?x5x5xf32> {
    %0 = nn.im2col %arg0 order = NHWC result_order = CNHW kernel = [3, 3] pads_begin = [1, 1] pads_end = [1, 1] : (tensor<?x5x5x2xf32>) -> tensor<18x?x5x5xf32>
    return %0 : tensor<18x?x5x5xf32>
  }
  func.func @iota(%arg0: index) -> tensor<?x4xi64> {
    %0 = nn.iota shape = [%arg0, 4] axis = 0 : tensor<?x4xi64>
    return %0 : tensor<?x4xi64>
  }
  func.func @layer_norm(%arg0: tensor<?x10xf32>) -> tensor<?x10xf32> {
    %0 = nn.layer_norm %arg0 axis = 1 epsilon = 1.000000e-05 : tensor<?x10xf32>
    return %0 : tensor<?x10xf32>
  }
  func.func @leaky_relu(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.leaky_relu %arg0 slope = 2.500000e-01 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @less(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xi1> {
    %0 = nn.less %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @less_equal(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xi1> {
    %0 = nn.less_equal %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @linear(%arg0: tensor<?x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<?x4xf32> {
    %0 = nn.linear %arg0, %arg1 order = NC weight_order = CN : (tensor<?x3xf32>, tensor<3x4xf32>) -> tensor<?x4xf32>
    return %0 : tensor<?x4xf32>
  }
  func.func @log(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.log %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @log_softmax(%arg0: tensor<?x10xf32>) -> tensor<?x10xf32> {
    %0 = nn.log_softmax %arg0 axis = 1 : tensor<?x10xf32>
    return %0 : tensor<?x10xf32>
  }
  func.func @lrn(%arg0: tensor<?x10xf32>) -> tensor<?x10xf32> {
    %0 = nn.lrn %arg0 axis = 1 size = 5 bias = 2.000000e+00 alpha = 1.000000e-04 beta = 7.500000e-01 : tensor<?x10xf32>
    return %0 : tensor<?x10xf32>
  }
  func.func @lstm(%arg0: tensor<?x5x3xf32>, %arg1: tensor<2x16x3xf32>, %arg2: tensor<2x16x4xf32>, %arg3: tensor<2x16xf32>) -> (tensor<?x5x8xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>) {
    %sequence, %final_h, %final_c = nn.lstm %arg0, %arg1, %arg2 bias = %arg3 order = TNC direction = bidirectional : (tensor<?x5x3xf32>, tensor<2x16x3xf32>, tensor<2x16x4xf32>, tensor<2x16xf32>) -> (tensor<?x5x8xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>)
    return %sequence, %final_h, %final_c : tensor<?x5x8xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>
  }
  func.func @matmul(%arg0: tensor<?x5x3xf32>, %arg1: tensor<3x4xf32>) -> tensor<?x5x4xf32> {
    %0 = nn.matmul %arg0, %arg1 : (tensor<?x5x3xf32>, tensor<3x4xf32>) -> tensor<?x5x4xf32>
    return %0 : tensor<?x5x4xf32>
  }
  func.func @max(%arg0: tensor<?x4x5x3xf32>) -> tensor<?x3xf32> {
    %0 = nn.max %arg0 axes = [1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3xf32>
    return %0 : tensor<?x3xf32>
  }
  func.func @max_pool(%arg0: tensor<?x8x8x3xf32>) -> tensor<?x4x4x3xf32> {
    %0 = nn.max_pool %arg0 order = NHWC kernel = [3, 3] strides = [2, 2] rounding = cover_all : (tensor<?x8x8x3xf32>) -> tensor<?x4x4x3xf32>
    return %0 : tensor<?x4x4x3xf32>
  }
  func.func @maximum(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.maximum %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @mean(%arg0: tensor<?x4x5x3xf32>) -> tensor<?x3xf32> {
    %0 = nn.mean %arg0 axes = [1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3xf32>
    return %0 : tensor<?x3xf32>
  }
  func.func @min(%arg0: tensor<?x4x5x3xf32>) -> tensor<?x3xf32> {
    %0 = nn.min %arg0 axes = [1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3xf32>
    return %0 : tensor<?x3xf32>
  }
  func.func @minimum(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.minimum %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @mod(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.mod %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @mul(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.mul %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @neg(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.neg %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @normalize(%arg0: tensor<?x10xf32>) -> tensor<?x10xf32> {
    %0 = nn.normalize %arg0 axis = 1 epsilon = 1.000000e-05 : tensor<?x10xf32>
    return %0 : tensor<?x10xf32>
  }
  func.func @not(%arg0: tensor<?x8xi1>) -> tensor<?x8xi1> {
    %0 = nn.not %arg0 : tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @not_equal(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xi1> {
    %0 = nn.not_equal %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @or(%arg0: tensor<?x8xi1>, %arg1: tensor<8xi1>) -> tensor<?x8xi1> {
    %0 = nn.or %arg0, %arg1 : (tensor<?x8xi1>, tensor<8xi1>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @pad(%arg0: tensor<3x4xf32>, %arg1: tensor<f32>, %arg2: index) -> tensor<?x7xf32> {
    %0 = nn.pad %arg0 value = %arg1 low = [0, 1] high = [%arg2, 2] : (tensor<3x4xf32>, tensor<f32>) -> tensor<?x7xf32>
    return %0 : tensor<?x7xf32>
  }
  func.func @pow(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.pow %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @prod(%arg0: tensor<?x4x5x3xf32>) -> tensor<?x3xf32> {
    %0 = nn.prod %arg0 axes = [1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3xf32>
    return %0 : tensor<?x3xf32>
  }
  func.func @quantize_lstm_weights(%arg0: tensor<1x16x3xf32>, %arg1: tensor<1x16x4xf32>) -> (tensor<16xf32>, tensor<1x16x3xi8>, tensor<1x16x4xi8>) {
    %scales, %quantized:2 = nn.quantize_lstm_weights %arg0, %arg1 : (tensor<1x16x3xf32>, tensor<1x16x4xf32>) -> (tensor<16xf32>, tensor<1x16x3xi8>, tensor<1x16x4xi8>)
    return %scales, %quantized#0, %quantized#1 : tensor<16xf32>, tensor<1x16x3xi8>, tensor<1x16x4xi8>
  }
  func.func @quantized_lstm(%arg0: tensor<?x2x3xi8>, %arg1: tensor<1x16x3xi8>, %arg2: tensor<1x16x4xi8>, %arg3: tensor<16xf32>, %arg4: tensor<f32>, %arg5: tensor<f32>, %arg6: tensor<f32>, %arg7: tensor<f32>) -> (tensor<?x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>) {
    %sequence, %final_h, %final_c = nn.quantized_lstm %arg0, %arg1, %arg2 scales = %arg3 input_scale = %arg4 input_shift = %arg5 hidden_scale = %arg6 hidden_shift = %arg7 order = TNC : (tensor<?x2x3xi8>, tensor<1x16x3xi8>, tensor<1x16x4xi8>, tensor<16xf32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<?x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>)
    return %sequence, %final_h, %final_c : tensor<?x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>
  }
  func.func @reinterpret(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.reinterpret %arg0 order = NC result_order = NT : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @relu(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.relu %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @relu_grad(%arg0: tensor<3x3xf32>, %arg1: tensor<3x3xf32>) -> tensor<3x3xf32> {
    %0 = nn.relu_grad %arg0, %arg1 : tensor<3x3xf32>
    return %0 : tensor<3x3xf32>
  }
  func.func @rem(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.rem %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @reshape(%arg0: tensor<?x24xf32>, %arg1: index) -> tensor<?x?x4xf32> {
    %0 = nn.reshape %arg0 shape = [%arg1, -1, 4] : (tensor<?x24xf32>) -> tensor<?x?x4xf32>
    return %0 : tensor<?x?x4xf32>
  }
  func.func @rnn(%arg0: tensor<?x2x3xf32>, %arg1: tensor<1x4x3xf32>, %arg2: tensor<1x4x4xf32>) -> (tensor<?x2x4xf32>, tensor<1x2x4xf32>) {
    %sequence, %final_h = nn.rnn %arg0, %arg1, %arg2 order = TNC clip = 5.000000e-01 activations = [sigmoid] : (tensor<?x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<?x2x4xf32>, tensor<1x2x4xf32>)
    return %sequence, %final_h : tensor<?x2x4xf32>, tensor<1x2x4xf32>
  }
  func.func @round(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.round %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @rsqrt(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.rsqrt %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @scalar_affine(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.scalar_affine %arg0 scale = 4.000000e+00 bias = 5.000000e+00 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @scatter(%arg0: tensor<9x4xf32>, %arg1: tensor<?xi64>, %arg2: tensor<?x4xf32>) -> tensor<9x4xf32> {
    %0 = nn.scatter %arg0, %arg1, %arg2 reduction = add : (tensor<9x4xf32>, tensor<?xi64>, tensor<?x4xf32>) -> tensor<9x4xf32>
    return %0 : tensor<9x4xf32>
  }
  func.func @select(%arg0: tensor<?x1xi1>, %arg1: tensor<?x8xf32>, %arg2: tensor<f32>) -> tensor<?x8xf32> {
    %0 = nn.select %arg0, %arg1, %arg2 : (tensor<?x1xi1>, tensor<?x8xf32>, tensor<f32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @shift_left(%arg0: tensor<?x8xi32>, %arg1: tensor<8xi32>) -> tensor<?x8xi32> {
    %0 = nn.shift_left %arg0, %arg1 : (tensor<?x8xi32>, tensor<8xi32>) -> tensor<?x8xi32>
    return %0 : tensor<?x8xi32>
  }
  func.func @shift_right(%arg0: tensor<?x8xi32>, %arg1: tensor<8xi32>) -> tensor<?x8xi32> {
    %0 = nn.shift_right %arg0, %arg1 : (tensor<?x8xi32>, tensor<8xi32>) -> tensor<?x8xi32>
    return %0 : tensor<?x8xi32>
  }
  func.func @sigmoid(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.sigmoid %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @sign(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.sign %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @sin(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.sin %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @sinh(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.sinh %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @slice(%arg0: tensor<?x10xf32>, %arg1: index) -> tensor<?x3xf32> {
    %0 = nn.slice %arg0 axes = [0, 1] starts = [0, -1] ends = [%arg1, 0] steps = [1, -3] : (tensor<?x10xf32>) -> tensor<?x3xf32>
    return %0 : tensor<?x3xf32>
  }
  func.func @softmax(%arg0: tensor<?x10xf32>) -> tensor<?x10xf32> {
    %0 = nn.softmax %arg0 axis = 1 : tensor<?x10xf32>
    return %0 : tensor<?x10xf32>
  }
  func.func @softplus(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.softplus %arg0 beta = 2.000000e+00 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @softsign(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.softsign %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @space2depth(%arg0: tensor<?x4x6x3xf32>) -> tensor<?x2x3x12xf32> {
    %0 = nn.space2depth %arg0 order = NHWC block = 2 : (tensor<?x4x6x3xf32>) -> tensor<?x2x3x12xf32>
    return %0 : tensor<?x2x3x12xf32>
  }
  func.func @split(%arg0: tensor<?x8xf32>) -> (tensor<?x3xf32>, tensor<?x5xf32>) {
    %0:2 = nn.split %arg0 axis = 1 sizes = [3, 5] : (tensor<?x8xf32>) -> (tensor<?x3xf32>, tensor<?x5xf32>)
    return %0#0, %0#1 : tensor<?x3xf32>, tensor<?x5xf32>
  }
  func.func @sqrt(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.sqrt %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @sub(%arg0: tensor<?x8xf32>, %arg1: tensor<8xf32>) -> tensor<?x8xf32> {
    %0 = nn.sub %arg0, %arg1 : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @sum(%arg0: tensor<?x4x5x3xf32>) -> tensor<?x3xf32> {
    %0 = nn.sum %arg0 axes = [1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3xf32>
    return %0 : tensor<?x3xf32>
  }
  func.func @tan(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.tan %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @tanh(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.tanh %arg0 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @tensordot(%arg0: tensor<?x3x4xf32>, %arg1: tensor<3x4x6xf32>) -> tensor<?x6xf32> {
    %0 = nn.tensordot %arg0, %arg1 lhs_axes = [1, 2] rhs_axes = [0, 1] : (tensor<?x3x4xf32>, tensor<3x4x6xf32>) -> tensor<?x6xf32>
    return %0 : tensor<?x6xf32>
  }
  func.func @threshold_relu(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = nn.threshold_relu %arg0 threshold = 5.000000e-01 : tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @tile(%arg0: tensor<3x4xf32>, %arg1: index) -> tensor<?x8xf32> {
    %0 = nn.tile %arg0 repeats = [%arg1, 2] : (tensor<3x4xf32>) -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @top_k(%arg0: tensor<?x10xf32>) -> (tensor<?x3xf32>, tensor<?x3xi64>) {
    %values, %indices = nn.top_k %arg0 axis = 1 k = 3 : (tensor<?x10xf32>) -> (tensor<?x3xf32>, tensor<?x3xi64>)
    return %values, %indices : tensor<?x3xf32>, tensor<?x3xi64>
  }
  func.func @transpose(%arg0: tensor<?x4x5x3xf32>) -> tensor<?x3x4x5xf32> {
    %0 = nn.transpose %arg0 permutation = [0, 3, 1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3x4x5xf32>
    return %0 : tensor<?x3x4x5xf32>
  }
  func.func @unpool(%arg0: tensor<?x4x4x3xf32>) -> tensor<?x8x8x3xf32> {
    %0 = nn.unpool %arg0 order = NHWC kernel = [2, 2] strides = [2, 2] : (tensor<?x4x4x3xf32>) -> tensor<?x8x8x3xf32>
    return %0 : tensor<?x8x8x3xf32>
  }
  func.func @xor(%arg0: tensor<?x8xi1>, %arg1: tensor<8xi1>) -> tensor<?x8xi1> {
    %0 = nn.xor %arg0, %arg1 : (tensor<?x8xi1>, tensor<8xi1>) -> tensor<?x8xi1>
    return %0 : tensor<?x8xi1>
  }
  func.func @every_option(%arg0: tensor<2xi8> {nn.dim_names = ["n"], nn.name = "b", nn.state = 0 : i64, nn.unsigned}, %arg1: tensor<1x4x2xi8>, %arg2: tensor<1x4x2xf32>, %arg3: tensor<1x1x1xf32>, %arg4: tensor<f32>, %arg5: tensor<1x4x1xi8>, %arg6: tensor<1x4xf32>, %arg7: tensor<1x3xf32>, %arg8: tensor<1xi32>, %arg9: tensor<1x1xi1>, %arg10: tensor<1x3x1xf32>, %arg11: tensor<1x1xf32>, %arg12: tensor<1x1x1xi8>, %arg13: tensor<4xf32>) attributes {activations = [#nn.activation<sigmoid>, #nn.activation<tanh>, #nn.activation<relu>, #nn.activation<affine(2.000000e+00, 1.000000e+00)>, #nn.activation<leaky_relu(5.000000e-01)>, #nn.activation<threshold_relu(1.000000e+00)>, #nn.activation<scaled_tanh(2.000000e+00, 3.000000e+00)>, #nn.activation<hard_sigmoid(2.000000e-01, 5.000000e-01)>, #nn.activation<elu(1.000000e+00)>, #nn.activation<softsign>, #nn.activation<softplus>], order = #nn.order<N_C>} {
    %0 = nn.cast %arg2 to_unsigned : (tensor<1x4x2xf32>) -> tensor<1x4x2xi8>
    %1 = nn.div %arg0, %arg0 unsigned : tensor<2xi8>
    %2 = nn.rem %arg0, %arg0 unsigned : tensor<2xi8>
    %3 = nn.mod %arg0, %arg0 unsigned : tensor<2xi8>
    %4 = nn.maximum %arg0, %arg0 unsigned : tensor<2xi8>
    %5 = nn.minimum %arg0, %arg0 unsigned : tensor<2xi8>
    %6 = nn.shift_right %arg0, %arg0 unsigned : tensor<2xi8>
    %7 = nn.greater %arg0, %arg0 unsigned : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi1>
    %8 = nn.pad %arg0 low = [0] high = [1] mode = edge : (tensor<2xi8>) -> tensor<3xi8>
    %9 = nn.pad %arg0 low = [0] high = [1] mode = reflect : (tensor<2xi8>) -> tensor<3xi8>
    %10 = nn.pad %arg0 low = [0] high = [1] mode = wrap : (tensor<2xi8>) -> tensor<3xi8>
    %11 = nn.scatter %arg0, %arg0, %arg0 reduction = mul : (tensor<2xi8>, tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
    %12 = nn.scatter %arg0, %arg0, %arg0 reduction = max unsigned : (tensor<2xi8>, tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
    %13 = nn.scatter %arg0, %arg0, %arg0 reduction = min : (tensor<2xi8>, tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
    %14 = nn.matmul %arg5, %arg12 lhs_unsigned rhs_unsigned : (tensor<1x4x1xi8>, tensor<1x1x1xi8>) -> tensor<1x4x1xi32>
    %15 = nn.conv %arg2, %arg2 order = NWC weight_order = CWN dilations = [2] pads_end = [6] groups = 2 : (tensor<1x4x2xf32>, tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
    %16 = nn.max_pool %arg1 order = NWC kernel = [1] unsigned : (tensor<1x4x2xi8>) -> tensor<1x4x2xi8>
    %17 = nn.average_pool %arg2 order = NWC kernel = [1] divisor = window : (tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
    %18 = nn.max %arg0 axes = [0] keep_dims unsigned : (tensor<2xi8>) -> tensor<1xi8>
    %19 = nn.argmin %arg0 axis = 0 last unsigned : (tensor<2xi8>) -> tensor<i64>
    %values, %indices = nn.top_k %arg0 axis = 0 k = 2 smallest unsigned : (tensor<2xi8>) -> (tensor<2xi8>, tensor<2xi64>)
    %20 = nn.cumsum %arg0 axis = 0 reverse : tensor<2xi8>
    %sequence, %final_h, %final_c = nn.lstm %arg3, %arg5, %arg5 weight_scales = %arg6 recurrent_scales = %arg6 bias = %arg6 initial_h = %arg3 initial_c = %arg3 peephole = %arg7 lengths = %arg8 order = NTC direction = reverse clip = 1.000000e+00 activations = [hard_sigmoid(2.000000e-01, 5.000000e-01), elu(1.000000e+00), relu] input_forget : (tensor<1x1x1xf32>, tensor<1x4x1xi8>, tensor<1x4x1xi8>, tensor<1x4xf32>, tensor<1x4xf32>, tensor<1x4xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<1x3xf32>, tensor<1xi32>) -> (tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>)
    %sequence_0, %final_h_1 = nn.gru %arg3, %arg10, %arg10 recurrent_bias = %arg11 mask = %arg9 order = TNC repeat_masked : (tensor<1x1x1xf32>, tensor<1x3x1xf32>, tensor<1x3x1xf32>, tensor<1x1xf32>, tensor<1x1xi1>) -> (tensor<1x1x1xf32>, tensor<1x1x1xf32>)
    %sequence_2, %final_h_3, %final_c_4 = nn.quantized_lstm %arg12, %arg5, %arg5 scales = %arg13 input_scale = %arg4 input_shift = %arg4 hidden_scale = %arg4 hidden_shift = %arg4 bias = %arg6 initial_h = %arg3 initial_c = %arg3 order = NTC direction = reverse quantized_output : (tensor<1x1x1xi8>, tensor<1x4x1xi8>, tensor<1x4x1xi8>, tensor<4xf32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<1x4xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>) -> (tensor<1x1x1xi8>, tensor<1x1x1xf32>, tensor<1x1x1xf32>)
    return
  }
}

