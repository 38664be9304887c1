"""The int8 LSTM against a model whose sums are exact integers."""

import numpy as np
import pytest
from nn_testing import numpy_recurrent as model
from nn_testing.op_cases import MODES, Case, Random, build_module, check_cases, weights

F32 = np.float32
TEXT = (
    "quantized_lstm %0, %1, %2 scales = %3 input_scale = %4 input_shift = %5"
    " hidden_scale = %6 hidden_shift = %7"
)


def get_range(low, high):
    scale = 255 / (high - low)
    return [F32(scale), F32(255 - high * scale)]


def make_case(x, w, r, scales, ranges, direction="forward", order="TNC", as_u8=False, **operands):
    expected = model.quantized_lstm(
        x, w, r, scales, *ranges, as_u8, direction=direction, **operands
    )
    if order == "NTC":
        x, expected[0] = x.swapaxes(0, 1), expected[0].swapaxes(0, 1)
    text = TEXT + "".join(f" {name} = %{8 + i}" for i, name in enumerate(operands))
    text += f" order = {order} direction = {direction}" + " quantized_output" * as_u8
    inputs = [x, *map(weights, (w, r, scales)), *ranges, *operands.values()]
    return Case(text, inputs, expected)


def assert_within_one_step(outputs, case):
    step = 1 / float(case.inputs[6])
    for actual, expected in zip(outputs, case.outputs, strict=True):
        assert actual.dtype == expected.dtype
        bound = 1 if actual.dtype == np.uint8 else step * (1 + 1e-4)
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), 0, bound)


def random_case(seed, direction="forward", ranges=None, **options):
    random, passes = Random(seed), 1 + (direction == "bidirectional")
    w, r = random(passes, 76, 11) / 8, random(passes, 76, 19) / 8
    w[:, 5] = r[:, 5] = 0
    scales, w, r = model.quantize_lstm_weights(w, r)
    ranges = ranges or get_range(-2, 2) + get_range(-1, 1)
    x = model.quantize_data(random(6, 3, 11), *ranges[:2])
    if seed % 2:
        options["bias"] = random(passes, 76) / 4
        options["initial_h"], options["initial_c"] = random(2, passes, 3, 19) / 2
    return make_case(x, w, r, scales, ranges, direction, **options)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_outputs_are_within_one_step(target, mode):
    cases = [
        random_case(0),
        random_case(1, "reverse", order="NTC"),
        random_case(3, "bidirectional", as_u8=True),
        random_case(2, ranges=get_range(-1.5, 2.25) * 2),
    ]
    text, feeds = build_module(cases, mode)
    outputs = target.compile(text).run(feeds)
    for number, case in enumerate(cases):
        assert_within_one_step(outputs[3 * number : 3 * number + 3], case)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("batch", [1, 5])
def test_sums_are_exact(target, mode, batch):
    """Gate g's bias cancels its expected sum, so that an error of 1 makes c tanh(1)."""
    random, features, hidden = Random(14), 200, 19
    w = random(1, 4, hidden, features, dtype=np.int8, low=-128, high=127)
    r = random(1, 4, hidden, hidden, dtype=np.int8, low=-128, high=127)
    for matrix in (w, r):
        matrix[0, 2, 0], matrix[0, 2, 1], matrix[0, 2, 2] = 127, -128, 0
        matrix[0, 0] = 0
    cases = []
    for x, h in [
        (np.full(features, 255), np.full(hidden, 255)),
        (random(features, dtype=int, low=0, high=255), random(hidden, dtype=int, low=0, high=255)),
    ]:
        bias = np.zeros((4, hidden), F32)
        bias[0], bias[2] = 30, -(w[0, 2] @ x + r[0, 2] @ h)
        case = make_case(
            np.tile(x.astype(np.uint8), (1, batch, 1)),
            w.reshape(1, -1, features),
            r.reshape(1, -1, hidden),
            np.ones(4 * hidden, F32),
            [F32(1), F32(0)] * 2,
            bias=bias.reshape(1, -1),
            initial_h=np.tile(h.astype(F32), (1, batch, 1)),
        )
        assert not case.outputs[2].any()
        case.within = 1e-4
        cases.append(case)
    check_cases(target, cases, mode)


def test_new_scales_and_weights_take_effect(target):
    cases = [random_case(0), random_case(2, ranges=get_range(-3, 2) + get_range(-0.5, 0.75))]
    compiled = target.compile(build_module(cases[:1], "static")[0])
    for case in cases * 2:
        assert_within_one_step(compiled.run(build_module([case], "static")[1]), case)


@pytest.mark.parametrize("mode", MODES)
def test_weights_share_scales_across_layers_and_directions(target, mode):
    random = Random(15)
    stack = [random(2, 32, features) * (i + 1) for i, features in enumerate((5, 8, 40, 8))]
    for w in stack:
        w[:, 3] = 0
    expected = model.quantize_lstm_weights(*stack)
    assert expected[0][3] == 1
    check_cases(target, [Case("quantize_lstm_weights %0, %1, %2, %3", stack, expected)], mode)


def test_a_stack_passes_u8_between_layers(target):
    compiled = target.compile("""
      !x = tensor<6x2x8xi8>
      !w = tensor<1x32x8xf32>
      !q = tensor<1x32x8xi8>
      !s = tensor<32xf32>
      !n = tensor<f32>
      !h = tensor<1x2x8xf32>
      func.func @main(%x: !x {nn.unsigned}, %w0: !w, %r0: !w, %w1: !w, %r1: !w, %S: !n, %Z: !n)
          -> (!x {nn.unsigned}) {
        %s, %q:4 = nn.quantize_lstm_weights %w0, %r0, %w1, %r1
            : (!w, !w, !w, !w) -> (!s, !q, !q, !q, !q)
        %a:3 = nn.quantized_lstm %x, %q#0, %q#1 scales = %s input_scale = %S input_shift = %Z
            hidden_scale = %S hidden_shift = %Z order = TNC quantized_output
            : (!x, !q, !q, !s, !n, !n, !n, !n) -> (!x, !h, !h)
        %b:3 = nn.quantized_lstm %a#0, %q#2, %q#3 scales = %s input_scale = %S input_shift = %Z
            hidden_scale = %S hidden_shift = %Z order = TNC quantized_output
            : (!x, !q, !q, !s, !n, !n, !n, !n) -> (!x, !h, !h)
        return %b#0 : !x
      }""")
    random, ranges = Random(16), get_range(-1, 1)
    x, stack = random(6, 2, 8, dtype=np.uint8, low=0, high=255), random(4, 1, 32, 8) / 2
    scales, *quantized = model.quantize_lstm_weights(*stack)
    expected = x
    for w, r in (quantized[:2], quantized[2:]):
        expected = model.quantized_lstm(expected, w, r, scales, *ranges * 2, True)[0]
    np.testing.assert_allclose(compiled(x, *stack, *ranges).astype(int), expected, 0, 1)
