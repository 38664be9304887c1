"""The random ops: their bits, their distributions and their seeds."""

import pickle

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder
from onnx import TensorProto


def threefry(key, counters):
    """Threefry-2x32-20 in NumPy."""
    mask, counters = 2**32 - 1, np.asarray(counters).astype(np.uint64)
    keys = [int(key) & mask, int(key) >> 32 & mask]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    x, y = (counters & mask) + keys[0], (counters >> 32) + keys[1] & mask
    for turn, bits in enumerate(([13, 15, 26, 6, 17, 29, 16, 24] * 3)[:20], 1):
        x = x + y & mask
        y = (y << bits | y >> 32 - bits) & mask ^ x
        if turn % 4 == 0:
            group = turn // 4
            x, y = x + keys[group % 3] & mask, y + keys[(group + 1) % 3] + group & mask
    return y << 32 | x


def test_the_oracle_gives_the_published_values():
    assert threefry(0, [0])[0] == 0x99BA4EFE_6B200159
    assert threefry(0x03707344_13198A2E, [0x85A308D3_243F6A88])[0] == 0x483DF7A0_C4923A9C


@pytest.mark.parametrize("threads", [1, 2])
def test_uniform_numbers_are_the_same_everywhere(target, threads):
    g = GraphBuilder()
    g.output(g.RandomUniformLike(g.input(g.random(300, 301), ["n", 301])))
    options = {} if target.name == "wasm32" else {"threads": threads}
    model = target.compile(g.model(), **options)
    for seed in (0, 2**64 - 3):
        bits = threefry(threefry(seed, [0])[0], np.arange(300 * 301))
        expected = ((bits & 2**32 - 1) >> 8) / 2**24
        np.testing.assert_array_equal(model.run(g.feeds, seed=seed)[0].ravel(), expected)


def draw(target, op, *inputs, **attributes):
    g = GraphBuilder(22)
    g.output(g.node(op, *map(g.input, inputs), **attributes))
    return target.compile(g.model()).run(g.feeds)[0]


def test_normal(target):
    y = draw(target, "RandomNormal", shape=[400, 500], mean=3.0, scale=2.0)
    z = (np.float64(y).ravel() - 3) / 2
    np.testing.assert_allclose(
        [z.mean(), z.var(), (z**3).mean(), (z**4).mean() / 3], [0, 1, 0, 1], atol=0.03
    )
    assert abs(z[1:] @ z[:-1]) / z.size < 0.01


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform(target, dtype):
    y = draw(target, "RandomUniformLike", np.zeros(50_000, dtype), low=-1.0, high=3.0)
    assert y.dtype == dtype and y.min() >= -1 and y.max() <= 3
    np.testing.assert_allclose(np.histogram(y, 8, (-1, 3))[0] / y.size, 1 / 8, atol=0.01)


def test_bernoulli(target):
    chances = np.float32([0, 0.1, 0.7, 1])
    y = draw(target, "Bernoulli", np.tile(chances, (20_000, 1)), dtype=TensorProto.BOOL)
    np.testing.assert_allclose(y.mean(0), chances, atol=0.01)
    assert y[:, 3].all() and not y[:, 0].any()


def test_multinomial(target):
    chances = np.float32([[0.5, 0, 0.2, 0.3, 0], [0, 0, 0, 0, 1]])
    with np.errstate(divide="ignore"):
        y = draw(target, "Multinomial", np.log(chances) + 500, sample_size=20_000)
    shares = np.array([np.bincount(row, minlength=5) for row in y]) / 20_000
    np.testing.assert_allclose(shares, chances, atol=0.01)
    assert y.dtype == np.int32 and not shares[chances == 0].any()


def test_nodes_and_iterations_draw_their_own_numbers(target):
    g = GraphBuilder()
    body = g.subgraph()
    body.input(np.int64(0))
    body.output(body.Identity(body.input(True)), body.RandomUniform(shape=[8]))
    seeded = [g.RandomUniform(shape=[1, 8], seed=5.0) for _ in range(2)]
    others = [g.RandomUniform(shape=[1, 8]) for _ in range(2)]
    g.output(g.Concat(*seeded, *others, g.Loop(3, True, body=body.graph()), axis=0))
    [y] = target.compile(g.model()).run({})
    assert (y[0] == y[1]).all() and len(np.unique(y[1:])) == 6 * 8


def test_calls_without_a_seed_count_from_zero(target):
    g = GraphBuilder()
    g.output(g.Gather(g.RandomNormal(shape=[9]), g.input(np.int64([1, 2]), name="at")))
    model = target.compile(g.model())
    model = getattr(model, "model", model)
    assert [info.name for info in model.inputs] == ["at"]
    unseeded = [model.run(g.feeds)[0].tolist() for _ in range(3)]
    assert unseeded == [model.run(g.feeds, seed=seed)[0].tolist() for seed in range(3)]
    assert unseeded[0] != unseeded[1]
    with pytest.raises(nn_mlir.Error, match="an index is out of range"):
        model.run({"at": np.int64([1, 9])})
    with pytest.raises(nn_mlir.Error, match="a seed from 0 to"):
        model.run(g.feeds, seed=-1)


def test_a_stream_has_a_seed_of_its_own():
    g = GraphBuilder()
    x = g.input(g.random(1, 1, 3))
    y, _ = g.RNN(
        g.Add(x, g.RandomNormalLike(x)),
        g.weight(1, 4, 3),
        g.weight(1, 4, 4),
        hidden_size=4,
        outputs=2,
    )
    g.output(y)
    model = nn_mlir.compile(g.model(), streaming=True)
    a, b, other = (model.stream(seed=seed) for seed in (7, 7, 8))
    first = a.run(g.feeds)[0]
    assert (other.run(g.feeds)[0] != first).any() and (b.run(g.feeds)[0] == first).all()
    resumed = pickle.loads(pickle.dumps(a))
    assert (resumed.run(g.feeds)[0] == b.run(g.feeds)[0]).all()
    a.reset()
    assert (a.run(g.feeds)[0] == first).all()
