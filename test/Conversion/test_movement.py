"""The ops that rearrange and index elements, against NumPy."""

import itertools

import numpy as np
import pytest
from nn_testing.numpy_windows import reorder
from nn_testing.op_cases import MODES, Case, Random, check_cases, weights

pytestmark = pytest.mark.detours("linalg", "tosa")

HUGE = 2**63 - 1


def exact(text, inputs, expected):
    return Case(text, inputs, expected, exact=True)


def reshape_cases(x):
    for permutation in itertools.permutations(range(3)):
        yield exact(
            f"transpose %0 permutation = {list(permutation)}", [x], x.transpose(permutation)
        )
    yield exact("reinterpret %0 order = NTC result_order = NWC", [x], x)
    for shape in ([60], [4, 15], [3, 2, 2, 5], [-1, 5], [1, 6, 1, -1], [12, 5, 1]):
        yield exact(f"reshape %0 shape = {shape}", [x], x.reshape(shape))
    yield exact("reshape %0 shape = [%d0_0, 2, -1, %d0_2]", [x], x.reshape(3, 2, 2, 5))
    yield exact("reshape %0 shape = [%d0_2, %d0_0, 4]", [x], x.reshape(5, 3, 4))
    one = x[:1, :1, 0]
    yield exact("reshape %0 shape = []", [one], one.reshape(()))
    yield exact("reshape %0 shape = [1, 1]", [one.reshape(())], one)
    yield exact("reshape %0 shape = [5, 0]", [x[:0]], x[:0].reshape(5, 0))
    column = x[0, :, :1]
    yield exact(
        "broadcast %0 shape = [%d1_0, 4, %d1_2]", [column, x], np.broadcast_to(column, x.shape)
    )
    yield exact("broadcast %0 shape = [2, 3]", [one[0, 0]], np.broadcast_to(one, (2, 3)))
    yield exact("tile %0 repeats = [2, 1, %d0_0]", [x], np.tile(x, (2, 1, 3)))
    yield exact("tile %0 repeats = [0, 1, 2]", [x], np.tile(x, (0, 1, 2)))


def slice_cases(x):
    bounds = [(1, 4, 1), (-3, HUGE, 1), (0, -1, 2), (4, 0, -3), (-1, -HUGE, -1), (3, 1, 1),
              (9, 2, -1), (-9, 9, 3), (1, 5, HUGE), (5, 9, 1), (1, 3, -1)]  # fmt: skip
    for start, end, step in bounds:
        text = f"slice %0 axes = [2] starts = [{start}] ends = [{end}] steps = [{step}]"
        yield exact(text, [x], x[..., start:end:step])
    text = "slice %0 axes = [2, 1] starts = [%d0_0, 0] ends = [0, %d0_0] steps = [-1, 2]"
    yield exact(text, [x], x[:, 0:3:2, 3:0:-1])
    yield exact("split %0 axis = 2 sizes = [%d0_0, 0, 2]", [x], np.split(x, [3, 3], 2))
    yield exact("split %0 axis = 0 sizes = [1, 2]", [x], np.split(x, [1]))
    for axis in range(3):
        parts = [x, x.take([], axis), x.take([1, 0], axis)]
        yield exact(f"concat %0, %1, %2 axis = {axis}", parts, np.concatenate(parts, axis))


def pad_cases(x):
    amounts = "low = [0, 2, 1] high = [1, 0, 11]"
    pads = [(0, 1), (2, 0), (1, 11)]
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield exact(f"pad %0 {amounts} mode = {mode}", [x], np.pad(x, pads, mode))
    value = x.flat[7]
    yield exact(f"pad %0 value = %1 {amounts}", [x, value], np.pad(x, pads, constant_values=value))
    cropped = np.pad(x, [(0, 0), (0, 3), (2, 0)])[:, 1:, :-2]
    yield exact("pad %0 low = [0, -1, 2] high = [0, %d0_0, -2]", [x], cropped)
    yield exact("pad %0 low = [1, 0, 0] high = [1, 0, 0]", [x[:0]], np.zeros_like(x[:2]))
    yield exact("pad %0 low = [-4, 0, 0] high = [3, 0, 0]", [x], np.zeros_like(x[:2]))


def block_cases(x):
    image = np.resize(x, (2, 4, 6, 3))
    depth = image.reshape(2, 2, 2, 3, 2, 3).transpose(0, 1, 3, 2, 4, 5).reshape(2, 2, 3, 12)
    for order in ("NHWC", "NCHW", "CWHN"):
        a, b = reorder(image, "NHWC", order), reorder(depth, "NHWC", order)
        yield exact(f"space2depth %0 order = {order} block = 2", [a], b)
        yield exact(f"depth2space %0 order = {order} block = 2", [b], a)


def indexing_cases(x, random):
    for axis, extent in enumerate(x.shape):
        ids = random(2, 3, dtype=np.int64, low=-extent, high=extent - 1)
        yield exact(f"gather %0, %1 axis = {axis}", [x, ids], x.take(ids, axis))
        ids = random(2, 3, 4, dtype=np.int32, low=-extent, high=extent - 1)
        part = x[tuple(slice(None if i == axis else n) for i, n in enumerate(ids.shape))]
        expected = np.take_along_axis(part, ids, axis)
        yield exact(f"gather_elements %0, %1 axis = {axis}", [x, ids], expected)
    yield exact("gather %0, %1 axis = 1", [x, np.int64(-1)], x[:, -1])
    ids = random(2, 6, dtype=np.int32, low=0, high=3)
    yield exact("embedding %0, %1 order = CN", [ids, weights(x[0])], x[0][ids])
    yield exact("embedding %0, %1 order = NC", [ids, weights(x[0].T)], x[0][ids])

    rows, updates = np.array([2, -3, 2, 0]), random(4, 4, 5, dtype=x.dtype)
    models = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    for name, model in {"none": lambda _, update: update, **models}.items():
        y = x.copy()
        for row, update in zip(rows, updates, strict=True):
            y[row] = model(y[row], update)
        yield Case(f"scatter %0, %1, %2 reduction = {name}", [x, rows, updates], y)
    if x.dtype != bool:
        for axis in range(2):
            counted = np.indices((3, 7))[axis].astype(x.dtype)
            yield exact(f"iota shape = [%d0_0, 7] axis = {axis}", [x], counted)


def all_cases(dtype):
    random = Random(3)
    x = random(3, 4, 5, dtype=dtype, low=-99, high=99)
    families = (reshape_cases, slice_cases, pad_cases, block_cases)
    return [*(case for family in families for case in family(x)), *indexing_cases(x, random)]


@pytest.mark.parametrize("mode", MODES)
def test_f32(target, mode):
    check_cases(target, all_cases(np.float32), mode)


@pytest.mark.parametrize("mode", ["static", "constant"])
@pytest.mark.parametrize("dtype", [np.float16, np.int64, bool])
def test_other_types(target, dtype, mode):
    check_cases(target, all_cases(dtype), mode)


def test_large_constants(target):
    """These are resource blobs, which `--nn-fold-constants` evaluates in blocks."""
    x = Random(4)(300, 7, 3)
    cases = [
        exact("transpose %0 permutation = [2, 1, 0]", [x], x.T),
        exact("concat %0, %0 axis = 1", [x], np.concatenate([x, x], 1)),
        exact("mul %0, %1", [x, x[:, :1, :1]], x * x[:, :1, :1]),
        exact("max %0 axes = [0, 2]", [x], x.max((0, 2))),
        Case("sum %0 axes = [0, 1, 2]", [x], x.sum()),
    ]
    check_cases(target, cases, "constant")


@pytest.mark.detours("linalg")
def test_a_dynamic_extent_of_one_broadcasts_only_in_broadcast(target):
    model = target.compile("""
      func.func @main(%x: tensor<?x?xf32>) -> tensor<3x4xf32> {
        %y = nn.broadcast %x shape = [3, 4] : (tensor<?x?xf32>) -> tensor<3x4xf32>
        return %y : tensor<3x4xf32>
      }""")
    for shape in ((1, 1), (3, 1), (1, 4), (3, 4)):
        x = Random(5)(*shape)
        np.testing.assert_array_equal(model.run({"arg0": x})[0], np.broadcast_to(x, (3, 4)))
