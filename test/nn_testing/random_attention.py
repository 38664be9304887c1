"""Random attention, as exporters spell it out and as ONNX Runtime's op."""

import numpy as np

from .random_graphs import Rejected

_FILLS = [float(np.finfo(np.float32).min), -1e9, -1e4, -3.0]


def _operands(r):
    """Returns the queries, the keys, the values and the size of a group."""
    batch, shared, group = r.integer(1, 2), r.integer(1, 2), r.choose([1, 1, 2, 3])
    queries, keys = r.choose([1, 2, 5, 17, 40]), r.choose([1, 3, 17, 40, 150])
    depth, width = r.choose([4, 8, 20]), r.choose([3, 8, 16])
    shapes = [(shared * group, queries, depth), (shared, keys, depth), (shared, keys, width)]
    operands = [r.fresh([batch, *shape], constant=0) for shape in shapes]
    for x in operands:
        x.dynamic = tuple(axis for axis in x.dynamic if axis % 2 == 0 or r.sometimes(0.1))
    return *operands, group


def _exactly(r, op, *operands, **attributes):
    return r.apply(op, *operands, noise=0, hidden=True, **attributes)


def _mask(r, q, k):
    """Padding, any pattern, or a band that is computed from the extents or stored."""
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    kind = r.choose(["padding", "any", "band", "band", "stored"])
    if kind in ("padding", "any"):
        shape = (batch, 1, 1, keys) if kind == "padding" else (heads, queries, keys)
        return r.input(r.rng.random(shape) < 0.7)
    offset, window = r.choose([0, keys - queries, r.integer(-3, 3)]), r.choose([None, 2, 9])
    if kind == "stored":
        diagonal = np.arange(keys) - np.arange(queries)[:, None]
        return r.constant((diagonal <= offset) & (diagonal > offset - (window or 999)))
    columns, rows = (
        _exactly(r, "Range", 0, _exactly(r, "Gather", _exactly(r, "Shape", x), 2), 1)
        for x in (k, q)
    )
    rows = _exactly(r, "Add", _exactly(r, "Unsqueeze", rows, [1]), offset)
    op = r.choose(["Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
    seen = _exactly(r, op, *((columns, rows) if r.sometimes(0.7) else (rows, columns)))
    if window:
        outside = _exactly(r, "GreaterOrEqual", _exactly(r, "Sub", rows, columns), window)
        seen = _exactly(r, "And", seen, _exactly(r, "Not", outside))
    return seen


def _repeat(r, x, group):
    if group == 1 or (x.shape[1] == 1 and r.sometimes()):
        return x
    copies = _exactly(r, "Expand", _exactly(r, "Unsqueeze", x, [2]), [1, 1, group, 1, 1])
    return _exactly(r, "Reshape", copies, [0, x.shape[1] * group, -1, x.shape[3]])


class _Scores:
    """Scores on their way to a softmax, which fills make huge."""

    def __init__(self, r, scores):
        self.r, self.value = r, scores

    def apply(self, op, *before, after=()):
        self.value = self.r.apply(
            op, *before, self.value, *after, noise=0, hidden=True, bounded=False
        )

    def hide(self, seen):
        r, fill = self.r, self.r.choose(_FILLS)
        form = r.choose(["add", "keep", "replace"])
        if form == "add":
            self.apply(
                "Add", r.apply("Where", seen, 0.0, fill, noise=0, hidden=True, bounded=False)
            )
        elif form == "keep":
            self.apply("Where", seen, after=[fill])
        else:
            self.apply("Where", _exactly(r, "Not", seen), fill)


def spelled_attention(r):
    q, k, v, group = _operands(r)
    keys = _exactly(r, "Transpose", _repeat(r, k, group), perm=[0, 1, 3, 2])
    # These products are exact, so a fill rounds them alike everywhere.
    scores = _Scores(r, _exactly(r, "MatMul", _exactly(r, "Mul", q, 0.5), keys))
    if np.abs(scores.value.array).max() > 100:
        raise Rejected
    scores.apply(r.choose(["Mul", "Div"]), after=[r.choose([0.25, 2.0])])
    for step in r.rng.permutation(["cap", "bias", "mask", "mask"])[: r.integer(0, 3)]:
        if step == "mask":
            scores.hide(_mask(r, q, k))
        elif step == "bias":
            scores.apply("Add", r.partner(scores.value, exact=True))
        elif np.abs(scores.value.array).max() < 100:
            capped = r.apply("Mul", r.apply("Tanh", r.apply("Div", scores.value, 4.0)), 4.0)
            # It is not exact, so no fill follows it.
            scores.value = capped
            break
    # Any of these leaves only something that looks like attention.
    flaw = r.choose([None] * 6 + ["axis", "square", "read"])
    shares = r.apply(
        "Softmax",
        scores.value,
        axis=2 if flaw == "axis" else 3,
        hidden=flaw != "read",
        bounded=False,
    )
    if flaw == "square":
        shares = r.apply("Mul", shares, shares)
    elif flaw == "read":
        r.apply("Neg", shares)
    elif r.sometimes():
        shares = _exactly(r, "Where", _exactly(r, "IsNaN", shares), 0.0, shares)
    y = r.apply("MatMul", shares, _repeat(r, v, group))
    if r.sometimes():
        r.apply("Transpose", y, perm=[0, 2, 1, 3], noise=0)


def fused_attention(r):
    q, k, v, _ = _operands(r)
    heads = {"num_heads": q.shape[1], "kv_num_heads": k.shape[1]}
    length = min(q.shape[2], k.shape[2])
    rows = [
        _exactly(r, "Reshape", _exactly(r, "Transpose", part, perm=[0, 2, 1, 3]), [0, length, -1])
        for part in (_exactly(r, "Slice", x, [0], [length], [2]) for x in (q, k, k))
    ]
    lengths = np.full(v.shape[0], length - 1, np.int32)
    options = {"softcap": r.choose([0.0, 5.0]), "local_window_size": r.choose([-1, 3, 20])}
    y, *_ = r.apply(
        "GroupQueryAttention", *rows, None, None, lengths, np.int32(length),
        outputs=3, domain="com.microsoft", **heads, **options,
    )  # fmt: skip
    r.apply("Relu", y, noise=0)


ATTENTION_PROPOSALS = [spelled_attention] * 3 + [fused_attention]
