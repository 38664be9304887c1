// A refused type is told what to write instead.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @quantized(%x: tensor<2x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error @below {{write the storage type, such as i8, and dequantize with nn.cast, nn.sub and nn.mul}}
  %y = nn.relu %x : tensor<2x!quant.uniform<i8:f32, 0.5>>
  return
}

// -----

func.func @encoded(%x: tensor<2xf32, "sparse">) {
  // expected-error @below {{drop the encoding}}
  %y = nn.relu %x : tensor<2xf32, "sparse">
  return
}

// -----

func.func @result(%x: tensor<2xf32>) {
  // expected-error @below {{does not take 'tensor<2xui16>'; write i16, with the flag}}
  %y = nn.cast %x : (tensor<2xf32>) -> tensor<2xui16>
  return
}

// -----

func.func @signed(%x: tensor<2xsi4>) {
  // expected-error-re @below {{does not take 'tensor<2xsi4>'; write i8{{$}}}}
  %y = nn.neg %x : tensor<2xsi4>
  return
}

// -----

func.func @index(%x: tensor<2xf32>, %at: tensor<1xindex>) {
  // expected-error @below {{write i64}}
  %y = nn.gather %x, %at axis = 0 : (tensor<2xf32>, tensor<1xindex>) -> tensor<1xf32>
  return
}
