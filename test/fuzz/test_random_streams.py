"""Random models over time give in random chunks what ONNX Runtime gives for the whole."""

import numpy as np
import pytest
from nn_testing import decoders
from nn_testing.onnx_graphs import assert_outputs_match, run_onnxruntime


def seeds(quick, many):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.full) for n in range(quick, many))]


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_decoders(target, seed):
    rng = np.random.default_rng(seed)
    decoder = decoders.random_decoder(rng)
    g, batch, length = decoder.build(), int(rng.integers(1, 3)), int(rng.integers(8, 70))
    ids = rng.integers(0, decoders.VOCABULARY, (batch, length))
    once = {"encoded": g.random(batch, int(rng.integers(1, 9)), 6)} if decoder.encoder else {}
    [expected, *_] = run_onnxruntime(g.model(), decoders.whole_sequence(g, ids, **once))

    halves, last = rng.random(2) < 0.3
    options = {"cache": "f16" if halves else None, "last_token": last}
    context = length + int(rng.integers(3))
    stream = target.compile(g.model(), streaming=True, context=context, **options).stream(batch)
    ends = np.unique([*rng.integers(1, length, 4), length - 1, length])
    first, *others = np.split(ids, ends[:-1], 1)
    chunks = [stream(input_ids=first, **once), *(stream(input_ids=chunk) for chunk in others)]
    assert_outputs_match(
        [np.concatenate(chunks, 1)],
        [expected[:, ends - 1] if last else expected],
        tolerance=5e-3 if halves else None,
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", seeds(3, 60))
def test_causal_networks(target, seed):
    rng = np.random.default_rng(seed)
    g, multiple = decoders.random_causal_network(rng)
    x = g.random(2, 3, 12 * multiple)
    stream = target.compile(g.model(), streaming="all").stream(batch=2)
    chunks = [stream(chunk) for chunk in np.split(x, np.array([1, 2, 7]) * multiple, 2)]
    assert_outputs_match([np.concatenate(chunks, 2)], run_onnxruntime(g.model(), {"x": x}))
