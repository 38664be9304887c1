"""Branches and loops whose shapes differ, with the sequences and optionals that they pass on."""

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.detours import DETOURS
from nn_testing.onnx_graphs import assert_outputs_match, run_onnxruntime

CONSTANTS = """
    s0 = Constant<value_int=0>() s1 = Constant<value_int=1>() s3 = Constant<value_int=3>()
    v0 = Constant<value_ints=[0]>() v1 = Constant<value_ints=[1]>() back = Constant<value_int=-1>()
    yes = Constant<value=bool {1}>()"""


def parse(text):
    signature, body = text.split("{", 1)
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(f"{header} g {signature} {{ {CONSTANTS} {body}")


def check(target, text, *all_feeds):
    model = parse(text)
    compiled = target.compile(model)
    for feeds in all_feeds:
        feeds = {name: np.asarray(value) for name, value in feeds.items()}
        assert_outputs_match(compiled.run(feeds), run_onnxruntime(model, feeds))
    return compiled


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def test_branches_of_different_extents(target):
    text = """(bool c, float[n,2] x) => (float[?,2] y, float[?,2] z, int64[2] s) {
        y, z = If(c) <
            then_branch = a () => (float[?,2] u, float[?,2] v) {
                u = Concat<axis=0>(x, x) v = Identity(u) },
            else_branch = b () => (float[?,2] p, float[?,2] q) {
                m = Gather<axis=1>(x, s0) k = Cast<to=9>(m) p = Compress<axis=0>(x, k) q = Neg(x) }>
        s = Shape(y) }"""
    x = np.maximum(floats(6, 2), 0)
    model = check(target, text, {"c": True, "x": x}, {"c": False, "x": x})
    assert model.query({"c": np.array(True), "x": x})[0] == [(12, 2), (12, 2), (2,)]


def test_a_branch_without_a_bound(target):
    text = """(bool c, int64 n) => (int64[?] y) { r = If(c) <
        then_branch = a () => (int64[?] u) { u = Range(s0, n, s1) },
        else_branch = b () => (int64[?] v) { v = Identity(v1) }> y = Mul(r, r) }"""
    check(target, text, {"c": True, "n": 500}, {"c": False, "n": 2**60}, {"c": True, "n": 0})


SQUEEZED = """(float[n,m] x) => (float[OUTPUT] y) {
    s = Shape<start=1>(x) one = Equal(s, v1)
    z = If(one) <then_branch = a () => (float[n] u) { u = Squeeze(x, v1) },
                 else_branch = b () => (float[n,m] v) { v = Identity(x) }>
    y = USE(z) }"""


@pytest.mark.parametrize(
    ("output", "use", "columns"),
    [("n", "Neg", 1), ("n,m", "Neg", 3), ("?,?", "Transpose<perm=[1,0]>", 3)],
)
def test_branches_of_different_ranks(target, output, use, columns):
    text = SQUEEZED.replace("OUTPUT", output).replace("USE", use)
    model = check(target, text, {"x": floats(2, columns)})
    with pytest.raises(nn_mlir.Error, match="its branches differ in rank"):
        model.run({"x": floats(2, 4 - columns)})


@pytest.mark.parametrize("axis", [0, 1])
def test_generation_until_a_condition(target, axis):
    text = f"""(int64 most, float[a,b] start, float stop) => (float[?,?] all, float[?] peaks) {{
        all, peaks = Loop(most, yes, start) <body = step (int64 i, bool c, float[?,?] old)
                => (bool more, float[?,?] new, float peak) {{
            axes = Constant<value_ints=[{axis}]>() row = ReduceL1(old, axes)
            new = Concat<axis={axis}>(old, row) peak = ReduceMax<keepdims=0>(row)
            more = Less(peak, stop) }}> }}"""
    feeds = {"most": 60, "start": floats(2, 3), "stop": np.float32(1e12)}
    check(target, text, feeds, feeds | {"most": 2}, feeds | {"stop": np.float32(0)})


@pytest.mark.cpu_only("a device reads the condition back at every step")
def test_appending_stays_linear(target):
    """Copying all rows at each step would move 640 GB."""
    text = """(int64 n, float[64] x) => (float[?,64] y) {
        y = Loop("", yes) <body = step (int64 i, bool c) => (bool more, float[64] row) {
            f = Cast<to=1>(i) row = Add(x, f) more = Less(i, n) }> }"""
    [y] = target.compile(parse(text)).run({"n": np.array(70_000), "x": np.zeros(64, np.float32)})
    np.testing.assert_array_equal(y, np.broadcast_to(np.arange(70_001)[:, None], (70_001, 64)))


def test_carried_values_that_shrink_and_trade_places(target):
    text = """(int64 n, float[a] x, float[b] y) => (float[?] p, float[?] q) {
        p, q = Loop(n, yes, x, y) <body = step (int64 i, bool c, float[?] u, float[?] v)
                => (bool more, float[?] w, float[?] z) {
            end = Shape(u) w = Identity(v) z = Slice(u, v1, end) more = Identity(c) }> }"""
    check(target, text, *({"n": n, "x": floats(4), "y": floats(70)} for n in (0, 1, 2, 11)))


def test_a_state_that_the_first_step_broadcasts_has_a_bound(target):
    text = """(float[n,3] x) => (float[?,3] y) { first = ReduceMax(x, v0)
        y = Loop(s3, yes, first) <body = step (int64 i, bool c, float[?,3] h)
            => (bool more, float[?,3] next) { next = Add(h, x) more = Identity(c) }> }"""
    model = check(target, text, {"x": floats(4, 3)}, {"x": floats(1, 3)})
    assert model.query({"x": floats(4, 3)})[0] == [(4, 3)]


def test_shapes_that_follow_the_counter(target):
    text = """(float[n,2] x) => (float[n,2] y) { s = Shape(x) n = Gather(s, s0)
        y = Loop(n, yes) <body = step (int64 i, bool c) => (bool more, float[2] row) {
            end = Add(i, v1) prefix = Slice(x, v0, end) weights = Softmax<axis=0>(prefix)
            row = ReduceMax<keepdims=0>(weights, v0) more = Identity(c) }> }"""
    model = check(target, text, {"x": floats(5, 2)})
    assert model.query({"x": floats(5, 2)})[0] == [(5, 2)]


LIST = """(float[n,3] x, int64 k) => (float[OUTPUT] y, int64 count, float[?,3] last) {
    empty = SequenceEmpty() s = Shape(x) n = Gather(s, s0)
    list = Loop(n, yes, empty) <body = step (int64 i, bool c, seq(float[?,3]) old)
            => (bool more, seq(float[?,3]) new) {
        end = Add(i, v1) item = ITEM new = SequenceInsert(old, item POSITION) more = Identity(c) }>
    y = ConcatFromSequence<JOIN>(list) count = SequenceLength(list) last = SequenceAt(list, k) }"""


@pytest.mark.parametrize(
    ("item", "position", "join", "output"),
    [
        ("Gather(x, index)", "", "axis=0", "?,3"),
        ("Gather(x, index)", ", s0", "axis=1", "?,?"),
        ("Gather(x, index)", "", "axis=-1, new_axis=1", "?,?,?"),
        ("Slice(x, v0, end)", "", "axis=0", "?,3"),
        ("Slice(x, v0, end)", ", s0", "axis=0", "?,3"),
    ],
)
def test_a_list_that_a_loop_fills(target, item, position, join, output):
    text = LIST.replace("item = ITEM", f"index = Add(i, v0) item = {item}")
    text = text.replace("POSITION", position).replace("JOIN", join).replace("OUTPUT", output)
    model = check(target, text, {"x": floats(4, 3), "k": -1}, {"x": floats(2, 3), "k": 0})
    with pytest.raises(nn_mlir.Error, match="the position is outside the sequence"):
        model.run({"x": floats(4, 3), "k": np.array(4)})


def test_items_that_differ_cannot_be_stacked(target):
    text = LIST.replace("ITEM", "Slice(x, v0, end)").replace("POSITION", "")
    text = text.replace("JOIN", "axis=0, new_axis=1").replace("OUTPUT", "?,?,?")
    model = check(target, text, {"x": floats(1, 3), "k": 0})
    with pytest.raises(nn_mlir.Error, match="differ in extent 0"):
        model.run({"x": floats(2, 3), "k": np.array(0)})


@pytest.mark.parametrize("rows", ["7", "n"])
def test_split_map_and_erase(target, rows):
    text = f"""(float[{rows},2] x, int64 k) => (float[?,2] y, float[?,2] z) {{
        pieces = SplitToSequence(x, s3) fewer = SequenceErase(pieces, k)
        mapped = SequenceMap(fewer, x) <body = f (float[?,2] piece, float[?,2] all)
            => (float[?,2] out) {{ top = ReduceMax(all, v0) out = Sub(piece, top) }}>
        y = ConcatFromSequence<axis=0>(mapped) z = SequenceAt(pieces, back) }}"""
    check(target, text, *({"x": floats(7, 2), "k": k} for k in (0, 1, -1)))


def test_split_by_any_number_of_sizes(target):
    text = """(float[2,n] x, int64[m] sizes, int64 k) => (float[2,?] y, float[2,?] z) {
        pieces = SplitToSequence<axis=1>(x, sizes) y = SequenceAt(pieces, k)
        turned = SequenceInsert(pieces, y, s0) z = ConcatFromSequence<axis=1>(turned) }"""
    feeds = {"x": floats(2, 7), "sizes": np.int64([2, 0, 4, 1]), "k": np.array(2)}
    model = check(target, text, feeds, feeds | {"k": 1}, feeds | {"sizes": [7], "k": 0})
    with pytest.raises(nn_mlir.Error, match="the sizes do not add up"):
        model.run(feeds | {"sizes": np.int64([2, 2, 2])})


def test_the_limit_of_a_loop_bounds_its_rows(target):
    text = """(float[n] x) => (float[?] y) { s = Shape(x) n = Gather(s, s0)
        y = Loop(n, yes) <body = step (int64 i, bool c) => (bool more, float row) {
            row = Gather(x, i) more = Cast<to=9>(row) }> }"""
    x = np.float32([3, 1, 0, 4])
    assert check(target, text, {"x": x}, {"x": x + 1}).query({"x": x})[0] == [(4,)]


def test_sequences_and_optionals_from_branches(target):
    text = """(bool c, float[n] x) => (float[?] y, float[?] z) {
        list, maybe = If(c) <
            then_branch = a () => (seq(float[?]) u, optional(float[?]) p) {
                long = Concat<axis=0>(x, x) u = SequenceConstruct(x, long) p = Optional(long) },
            else_branch = b () => (seq(float[?]) v, optional(float[?]) q) {
                v = SequenceConstruct(x) q = Optional<type=float[?]>() }>
        y = ConcatFromSequence<axis=0>(list) has = OptionalHasElement(maybe)
        z = If(has) <then_branch = d () => (float[?] e) { e = OptionalGetElement(maybe) },
                     else_branch = f () => (float[?] h) { h = Neg(x) }> }"""
    check(target, text, {"c": True, "x": floats(3)}, {"c": False, "x": floats(3)})


def test_nested_loops_that_grow(target):
    text = """(int64 n, float[1] x) => (float[?] y) {
        y = Loop(n, yes, x) <body = outer (int64 i, bool c, float[?] a) => (bool more, float[?] b) {
            b = Loop(i, yes, a) <body = inner (int64 j, bool d, float[?] u)
                    => (bool on, float[?] v) {
                sum = ReduceSum(u) v = Concat<axis=0>(u, sum) on = Identity(d) }>
            more = Identity(c) }> }"""
    check(target, text, *({"n": n, "x": floats(1)} for n in (0, 1, 7)))


def test_loops_still_grow_after_the_way_through_linalg():
    test_nested_loops_that_grow(DETOURS["via-linalg"])


@pytest.mark.parametrize(("op", "expected"), [("Hann", np.hanning), ("Blackman", np.blackman)])
def test_a_window_of_any_size_is_accurate_at_its_ends(target, op, expected):
    model = target.compile(parse(f"(int64 n) => (float[?] y) {{ y = {op}Window<periodic=0>(n) }}"))
    for n in (3, 400, 5001):
        [actual] = model.run({"n": np.int64(n)})
        np.testing.assert_allclose(actual, expected(n), rtol=1e-5, atol=1e-12)


def test_a_sequence_is_no_tensor():
    text = "(float[2] x) => (float[2] y) { s = SequenceConstruct(x) y = Neg(s) }"
    with pytest.raises(nn_mlir.Error, match="input 0 must be a tensor"):
        nn_mlir.compile(parse(text))
