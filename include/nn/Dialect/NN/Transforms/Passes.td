//===- Passes.td - Passes from nn to nn --------------------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_TRANSFORMS_PASSES_TD
#define NN_DIALECT_NN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SelectEntryPass : Pass<"nn-select-entry", "::mlir::ModuleOp"> {
  let summary = "Keep one function, with every call inlined";
  let description = [{
    Keeps the function that `entry` names, or else the module's only public
    one. Recursion, calls of functions without a body and functions of several
    blocks are errors.
  }];
  let options = [
    Option<"entry", "entry", "std::string", "\"\"", "The function to keep">
  ];
}

def RefineShapesPass : Pass<"nn-refine-shapes"> {
  let summary = "Make types as static as the arguments allow";
  let description = [{
    Canonicalizes, and also finds the extents that only symbolic arithmetic
    shows to be static, such as the -1 in a reshape of `[n, 384]` to
    `[n, 12, -1]`. Removes reshapes, broadcasts and slices that provably keep
    their dynamic shape. Refines the results of `scf.if`, and of functions that
    nothing calls.
  }];
  let dependentDialects = ["::mlir::nn::NNDialect"];
}

def InsertChecksPass : Pass<"nn-insert-checks"> {
  let summary = "Check at run time what the verifier cannot";
  let description = [{
    Adds a `cf.assert` for each requirement on dynamic extents, in terms of the
    function's arguments, and an `nn.check` for each requirement on data: indices
    in range, integer divisors other than 0 and sequence lengths within the
    sequence. Messages name the op and its location.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect", "::mlir::nn::NNDialect"];
}

def RaiseIdiomsPass : Pass<"nn-raise-idioms"> {
  let summary = "Recognize the ops that exporters spell out";
  let description = [{
    Finds `softmax`, `log_softmax`, `layer_norm`, `rms_norm`, `rotary`, `gelu`,
    `average_pool`, the rectifiers, and a `maximum` or `minimum` with a number, by
    their structure.
    Run `--cse` first. The results may round differently: a variance that was
    summed in f64, for one, is then summed in f32.
  }];
}

def RaiseAttentionPass : Pass<"nn-raise-attention"> {
  let summary = "Recognize attention, and the bands in its masks";
  let description = [{
    Finds a product, a softmax along its last axis and a second product, with
    any scales, soft cap, masks, biases and guard against NaN between them. Heads
    that are repeated become groups. A mask or a bias that compares the positions
    of queries and keys becomes `lowest` and `highest`, so that it is never
    stored. Scores that anything else reads are left alone.

    Run `--nn-refine-shapes` and `--cse` first.
  }];
  let dependentDialects = ["::mlir::nn::NNDialect"];
}

def FoldConstantsPass : Pass<"nn-fold-constants"> {
  let summary = "Evaluate ops on constants of any size";
  let description = [{
    Evaluates data movement, casts, elementwise ops, plain reductions, `nn.cumsum`,
    `nn.matmul` of floats, `nn.quantize` and `nn.quantize_lstm_weights`.
    Canonicalization does so only for splats and for
    up to 1,024 elements. A result with more than twice the elements of its
    operands is left to run time, so that a small constant is not blown up. On the
    way to a product, a running sum or a function such as `sin`, it may reach a
    million elements, or the size of the largest constant.

    A large constant of 16-bit floats keeps its cast to f32, which moves past
    transposes, reshapes, slices and gathers, so that it is stored narrow.
  }];
}

def FoldAffinePass : Pass<"nn-fold-affine"> {
  let summary = "Merge chains of scales and biases, and fold scales into weights";
  let description = [{
    A chain of additions, subtractions, multiplications and divisions by
    constants that vary along one axis, such as a batch norm, becomes one scale
    and one bias. The scale goes into the constant weights of a preceding
    `linear`, `matmul`, `tensordot`, `conv` or `deconv`.

    This rounds differently: the error is a few units in the last place of the
    result or of the merged bias. So a chain is merged only if, near a result of
    0, its own steps round values of at least a quarter of that bias, and of at
    most 64 or four times the bias. A preceding product counts as such a step,
    for a bias of up to 64. `(x - 1.7e9) / 3600` and `(x + 2^23) - 2^23` stay as
    they are. So do 16-bit floats, arithmetic that starts from integers or ends
    in a rounding or a comparison, and weights that would leave 1e-20 to 1e20.
  }];
}

def FoldPaddingPass : Pass<"nn-fold-padding"> {
  let summary = "Merge padding into the window op that follows";
  let description = [{
    Zeros join a `conv`, an `im2col` and an `average_pool` that counts them, also
    through a `cast`. A `max_pool` ignores its own padding, so it takes only the
    lowest value. A `conv` with finite constant weights loses the outer taps that
    read only padding.
  }];
}

def SinkTransposesPass : Pass<"nn-sink-transposes"> {
  let summary = "Move transposes toward the results, so that they cancel";
  let description = [{
    Transposes pass through elementwise and axiswise ops, reductions,
    normalizations along one axis, `pad`, `slice`, `concat`, `split`,
    `space2depth`, `depth2space` and a parallel `linalg.generic`. Constant
    operands get the inverse transpose, which `--nn-fold-constants` evaluates.
  }];
}

def ChannelsLastPass : Pass<"nn-channels-last"> {
  let summary = "Run convolutions and pools with the channels innermost";
  let description = [{
    Gives them the order N, spatial axes, C, then sinks the transposes that this
    takes. They also pass a `gather` of pixels, as in a resize, that leads to
    another such op. Function signatures and weight orders stay as they are.
  }];
}

def DecomposeConvPass : Pass<"nn-decompose-conv"> {
  let summary = "Rewrite `conv` as `im2col` and a contraction";
  let description = "Applies to one group and weights of a static shape.";
}

def DecomposeDeconvPass : Pass<"nn-decompose-deconv"> {
  let summary = "Rewrite `deconv` as a contraction and `col2im`";
  let description = [{
    Applies to one group, weights of a static shape, and output padding below the
    stride.
  }];
  let options = [Option<"phases", "phases", "bool", "false",
      "Sum windows that overlap by whole strides in a convolution, and store grouped weights with their channels last">];
}

def RemoveLastSoftmaxPass : Pass<"nn-remove-last-softmax"> {
  let summary = "Return logits instead of probabilities";
  let description = [{
    Removes each softmax whose result is only returned, from functions that
    nothing calls.
  }];
}

def ExposeStatesPass : Pass<"nn-expose-states"> {
  let summary = "Make the states of recurrent layers arguments and results";
  let description = [{
    Appends an argument and a result, paired by `nn.state`, for each h and c that
    starts at zero, so that a sequence can arrive in chunks. A state that is
    already an argument stays as it is. Any other initial state, a backward pass,
    `repeat_masked` and a layer inside control flow are errors.

    With `windows`, or if there is no recurrent layer, causal convolutions and
    pools over time get states too. Any other op that mixes time steps gets a
    warning.
  }];
  let options = [
    Option<"windows", "windows", "bool", "false", "Give causal windows states">,
    Option<"caches", "caches", "bool", "false",
           "`--nn-expose-caches` follows, so the model needs no other state">
  ];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect", "::mlir::nn::NNDialect"];
}

def ExposeCachesPass : Pass<"nn-expose-caches"> {
  let summary = "Make attention caches states that grow in place";
  let description = [{
    An argument whose concatenation with new rows is a result becomes a state
    with room for `context` rows, and one more state counts them. The arguments
    `attention_mask`, `position_ids` and `cache_position`, and the flag of a
    merged decoder, follow from that count and are removed. Keys and values that
    do not depend on the new tokens become states that the first call fills.
    `nn.role` marks all of these.

    Run `--nn-insert-checks` and `--nn-raise-attention` first.
  }];
  let options = [
    Option<"context", "context", "int64_t", "2048", "The most tokens">,
    Option<"halves", "halves", "bool", "false", "Store f32 as f16">
  ];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect", "::mlir::nn::NNDialect",
                           "::mlir::scf::SCFDialect"];
}

def KeepLastTokenPass : Pass<"nn-keep-last-token"> {
  let summary = "Compute only the last token of each output";
  let description = [{
    Cuts each result of rank 3 that is no state to the last element of its axis
    1, as early as ops that work row by row allow.
  }];
  let dependentDialects = ["::mlir::nn::NNDialect"];
}

def QuantizePass : Pass<"nn-quantize"> {
  let summary = "Run recurrent layers and matrix products in int8";
  let description = [{
    Applies to `lstm`, `gru` and `rnn`, and to `matmul`, `linear` and `tensordot`
    by a matrix, where the weights are `f32` constants. Weights get a symmetric
    scale per output feature. Data gets one per row at run time, so there is no
    calibration, and a row's result does not depend on the rest of the batch. A
    row with NaN or infinity gives NaN.

    A product whose weights are `nn.dequantize_blocks` keeps them, and its data
    gets a scale for each block.

    Weights show the scale of each input feature: a large feature has small
    weights. If some are over 8 times larger or smaller than the median, each
    feature is multiplied by its largest weight, and its weights are divided by
    that. A layer stays in `f32`, with a warning, if the recurrent weights of a
    unit are over 16 times the median. The pass also warns if it finds nothing
    to quantize.
  }];
}

def FuseQuantizedPass : Pass<"nn-fuse-quantized"> {
  let summary = "Compute on the integers between `quantize` and `dequantize`";
  let description = [{
    A `conv`, an `average_pool` or a product of dequantized bytes, with constant
    weights, sums the bytes exactly and scales the sums. Moves and `max_pool`
    work on the bytes. The division of a `quantize` that follows such a layer
    joins its scales, so a result near a tie may round the other way.

    Bytes that are weights of a layer on floats become `nn.dequantize_blocks`.
    Any other dequantized constant is evaluated.
  }];
  let dependentDialects = ["::mlir::nn::NNDialect"];
}

def NarrowWeightsPass : Pass<"nn-narrow-weights"> {
  let summary = "Store the weights of layers and tables in fewer bits";
  let description = [{
    Applies to constants of more than 1,024 elements. `int8` and `int4` have a
    `bf16` scale for each 32 weights along the summed axis, or along a table's
    row. Where that axis is under 16, as in a depthwise convolution, they give
    `f16`. Weights that a type cannot hold stay as they are, with a warning.
  }];
  let options = [
    Option<"type", "type", "std::string", "\"f16\"", "f16, bf16, int8 or int4">
  ];
}

def ObserveRangesPass : Pass<"nn-observe-ranges", "::mlir::ModuleOp"> {
  let summary = "Return the range of each layer's data, in place of the results";
  let description = [{
    The one result holds the least and the largest element of the data of each
    layer that `--nn-quantize-static` applies to.
  }];
}

def QuantizeStaticPass : Pass<"nn-quantize-static", "::mlir::ModuleOp"> {
  let summary = "Run convolutions and products in int8, with fixed scales";
  let description = [{
    Applies outside control flow, where the weights are `f32` constants. Weights
    get a symmetric scale per output feature. Data is unsigned, with 0 exact,
    and saturates outside its range.
  }];
  let options = [
    ListOption<"ranges", "ranges", "double", "What `--nn-observe-ranges` gave">,
    Option<"products", "products", "bool", "true",
           "Quantize matrix products too">
  ];
}

def KeepFloatPass : Pass<"nn-keep-float", "::mlir::ModuleOp"> {
  let summary = "Exempt layers from quantization and narrowing";
  let description = [{
    Marks them `nn.keep_float`. A layer's name is that of its node, or else its
    op and place, as in `nn.conv at model.mlir:3:8`.

    With `switch`, every other layer is computed both ways. A new boolean
    argument, named `layer:` and its name, chooses the narrow result.
  }];
  let options = [
    ListOption<"names", "names", "std::string", "The layers to exempt">,
    Option<"addSwitches", "switch", "bool", "false",
           "Add an argument for each other layer">
  ];
}

#endif // NN_DIALECT_NN_TRANSFORMS_PASSES_TD
