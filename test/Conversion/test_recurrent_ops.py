"""A seeded sweep over the recurrent ops' options, against a NumPy model."""

import numpy as np
import pytest
from nn_testing import numpy_recurrent as model
from nn_testing.op_cases import BF16, Case, Random, check_cases, weights

pytestmark = pytest.mark.detours("linalg")

F32 = np.float32
# In the order of the ops' syntax.
OPERANDS = ["weight_scales", "recurrent_scales", "bias", "initial_h", "initial_c", "peephole",
            "recurrent_bias", "lengths", "mask"]  # fmt: skip
PARAMETERS = {"weight_scales", "recurrent_scales", "bias", "peephole", "recurrent_bias"}


def make_case(kind, x, w, r, options, batch_major=False, within=None):
    expected = [y.astype(x.dtype) for y in model.layer(kind, x, w, r, **options)]
    if batch_major:
        x, expected[0] = x.swapaxes(0, 1), expected[0].swapaxes(0, 1)
    inputs, text = [x, weights(w), weights(r)], f"{kind} %0, %1, %2"
    for name in filter(options.__contains__, OPERANDS):
        text += f" {name} = %{len(inputs)}"
        inputs.append(weights(options[name]) if name in PARAMETERS else options[name])
    text += f" order = {'NTC' if batch_major else 'TNC'}"
    for name, value in options.items():
        if name not in OPERANDS:
            text += f" {name}" if value is True else f" {name} = {value}".replace("'", "")
    return Case(text, inputs, expected, within=within)


def random_case(kind, seed, dtype=F32, steps=5, quantized=False):
    random = Random([seed, len(kind), ord(kind[0])])
    pick = random.rng.choice
    direction = ("forward", "reverse", "bidirectional")[seed % 3]
    passes = 2 if direction == "bidirectional" else 1
    batch, features, hidden = int(pick([1, 3, 7])), int(pick([2, 9])), int(pick([4, 19, 35]))
    rows = model.GATES[kind] * hidden

    def small(*shape):
        return random(*shape, dtype=dtype, low=-0.3, high=0.3)

    count = passes * len(model.DEFAULT_ACTIVATIONS[kind])
    # A discontinuous activation would turn a rounding error into a wrong step.
    names = [name for name in model.ACTIVATIONS if dtype == F32 or "threshold" not in name]
    choices = {
        "bias": small(passes, rows),
        "initial_h": small(passes, batch, hidden),
        "clip": 0.5,
        "activations": [names[(seed * count + i) % len(names)] for i in range(count)],
        "repeat_masked": True,
        **{
            "rnn": {},
            "gru": {"recurrent_bias": small(passes, hidden), "linear_before_reset": True},
            "lstm": {
                "initial_c": small(passes, batch, hidden),
                "peephole": small(passes, 3 * hidden),
                "input_forget": True,
            },
        }[kind],
    }
    options = {name: value for name, value in choices.items() if pick(2)}
    options["direction"] = direction
    if (masking := seed // 3 % 3) == 1:
        options["lengths"] = np.resize(np.int32([steps // 2, 0, steps]), batch)
    elif masking == 2:
        options["mask"] = random(batch, steps, dtype=bool)

    w, r = small(passes, rows, features), small(passes, rows, hidden)
    if quantized:
        options.pop("activations", None)
        (w, w_scales), (r, r_scales) = model.quantize_rows(w), model.quantize_rows(r)
        options |= {"weight_scales": w_scales[..., 0], "recurrent_scales": r_scales[..., 0]}
    x = random(steps, batch, features, dtype=dtype, low=-1, high=1)
    # Once h rounds to the neighbouring integer, a sum is off by 0.3 / 127.
    return make_case(kind, x, w, r, options, bool(pick(2)), 0.3 / 127 if quantized else None)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("kind", model.GATES)
def test_sweep(target, kind, mode):
    first = 9 * (mode == "dynamic")
    check_cases(target, [random_case(kind, seed) for seed in range(first, first + 9)], mode)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("kind", model.GATES)
def test_long_sweep(target, kind, mode):
    check_cases(target, [random_case(kind, seed) for seed in range(18, 54)], mode)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_empty_sequence(target, mode):
    check_cases(target, [random_case(kind, 2, steps=0) for kind in model.GATES], mode)


@pytest.mark.parametrize("dtype", [np.float16, BF16], ids=["f16", "bf16"])
def test_16_bit_floats(target, dtype):
    check_cases(target, [random_case(kind, 5, dtype) for kind in model.GATES], "dynamic")


@pytest.mark.cpu_only("f64")
def test_f64(target):
    check_cases(target, [random_case(kind, 8, np.float64) for kind in model.GATES], "dynamic")


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_int8_weights(target, mode):
    cases = [random_case(kind, seed, quantized=True) for kind in model.GATES for seed in (0, 5, 7)]
    check_cases(target, cases, mode)


def test_nan_stays_in_its_row(target):
    random, cases = Random(13), []
    for kind, gates in model.GATES.items():
        x = random(3, 2, 4)
        x[1, 0, 2] = np.nan
        cases.append(make_case(kind, x, random(1, gates * 5, 4), random(1, gates * 5, 5), {}))
    check_cases(target, cases, "dynamic")
