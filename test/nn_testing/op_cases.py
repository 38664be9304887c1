"""Runs many small cases of nn ops in one compiled model, and compares them with NumPy."""

import re
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

BF16 = np.dtype(ml_dtypes.bfloat16)
#: Of the largest expected magnitude.
TOLERANCES = {"f16": 1e-2, "bf16": 5e-2, "f32": 1e-4, "f64": 1e-10}

#: static: every operand is an argument. dynamic: every extent but 1 is `?`, and weights are
#: constants. constant: every operand is a constant, for the evaluator where it has the op.
MODES = ("static", "dynamic", "constant")


class Weights(np.ndarray):
    """An operand that a real model would hold as a constant."""


def weights(array):
    return np.asarray(array).view(Weights)


class Random:
    """Seeded operands."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, *shape, dtype=np.float32, low=-2, high=2):
        if np.dtype(dtype).kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if np.dtype(dtype).kind in "iu":
            return np.asarray(self.rng.integers(low, high, shape, dtype, endpoint=True))
        return np.asarray(self.rng.uniform(low, high, shape)).astype(dtype)


@dataclass
class Case:
    #: An op without `nn.` and types. `%0`, `%1`, ... are the inputs, and `%d1_0` is the extent of
    #: axis 0 of input 1.
    text: str
    inputs: list
    #: An array, or a list of them for several results.
    expected: object
    #: Whether floats must be equal rather than close.
    exact: bool = False
    #: An absolute tolerance, instead of the element type's relative one.
    within: float | None = None
    outputs: list = field(init=False)

    def __post_init__(self):
        self.inputs = [np.asanyarray(x) for x in self.inputs]
        several = isinstance(self.expected, list | tuple)
        self.outputs = [np.asarray(y) for y in (self.expected if several else [self.expected])]

    @property
    def has_doubles(self):
        return any(x.dtype == np.float64 for x in self.inputs + self.outputs)

    @property
    def is_finite(self):
        return all(np.isfinite(x).all() for x in self.inputs + self.outputs if _is_float(x))


def _is_float(array):
    return array.dtype.kind == "f" or array.dtype == BF16


def element_type(array):
    if array.dtype in (BF16, np.bool_):
        return "bf16" if array.dtype == BF16 else "i1"
    return f"{'f' if _is_float(array) else 'i'}{array.dtype.itemsize * 8}"


def tensor_type(array, dynamic=False):
    extents = ["?" if dynamic and n != 1 else str(n) for n in array.shape]
    return f"tensor<{'x'.join([*extents, element_type(array)])}>"


def constant(array):
    """The text of an arith.constant."""
    if array.size == 0:
        elements = ""
    elif array.dtype == np.bool_:
        elements = str(array.tolist()).lower()
    else:
        elements = f'"0x{np.ascontiguousarray(array).tobytes().hex()}"'
    return f"arith.constant dense<{elements}> : {tensor_type(array)}"


def build_module(cases, mode):
    """Returns one function that runs every case, and its inputs by name."""
    arguments, feeds, body, results = [], {}, [], []

    def declare(array, type_, *attributes):
        attributes = [*attributes, *["nn.unsigned"] * (array.dtype.kind == "u")]
        return f"{type_} {{{', '.join(attributes)}}}" if attributes else type_

    for number, case in enumerate(cases):
        types = []
        for position, array in enumerate(case.inputs):
            name = f"x{number}_{position}"
            is_constant = mode == "constant" or (mode == "dynamic" and isinstance(array, Weights))
            types.append(tensor_type(array, mode == "dynamic" and not is_constant))
            if is_constant:
                body.append(f"%{name} = {constant(array)}")
            else:
                arguments.append(f"%{name}: " + declare(array, types[-1], f'nn.name = "{name}"'))
                feeds[name] = np.asarray(array)

        for position, axis in sorted(set(re.findall(r"%d(\d+)_(\d+)", case.text))):
            name = f"{number}_{position}_{axis}"
            body.append(f"%axis{name} = arith.constant {axis} : index")
            source = f"%x{number}_{position}"
            body.append(f"%d{name} = tensor.dim {source}, %axis{name} : {types[int(position)]}")
        used = ", ".join(types[int(position)] for position in re.findall(r"%(\d+)", case.text))
        text = re.sub(r"%(\d+)", rf"%x{number}_\1", case.text.replace("%d", f"%d{number}_"))

        made = [
            (f"%y{number}_{i}", tensor_type(y, mode == "dynamic"), y)
            for i, y in enumerate(case.outputs)
        ]
        signature = ", ".join(type_ for _, type_, _ in made)
        if used:
            signature = f"({used}) -> " + (f"({signature})" if len(made) > 1 else signature)
        body.append(f"{', '.join(name for name, _, _ in made)} = nn.{text} : {signature}")
        results += made

    names, types, _ = zip(*results, strict=True)
    declared = ", ".join(declare(array, type_) for _, type_, array in results)
    lines = "\n  ".join([*body, f"return {', '.join(names)} : {', '.join(types)}"])
    return f"func.func @main({', '.join(arguments)}) -> ({declared}) {{\n  {lines}\n}}\n", feeds


def describe_mismatch(actual, expected, exact=False, within=None):
    """Returns what is wrong with `actual`, or None."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"got {actual.dtype}{actual.shape}, expected {expected.dtype}{expected.shape}"
    if _is_float(expected) and not exact and within is None:
        finite = expected[np.isfinite(expected)].astype(np.float64)
        within = TOLERANCES[element_type(expected)] * np.abs(finite).max(initial=0)
    if within is None and not _is_float(expected):
        good = actual == expected
    else:
        wide = actual.astype(np.float64), expected.astype(np.float64)
        good = np.isclose(*wide, rtol=0, atol=within or 0, equal_nan=True)
    if good.all():
        return None
    where = tuple(int(i) for i in np.argwhere(~good)[0])
    return (
        f"{(~good).sum()} of {good.size} differ; at {where}: {actual[where]} != {expected[where]}"
    )


def check_cases(target, cases, mode="static", **options):
    cases = target.select_cases(list(cases), mode)
    text, feeds = build_module(cases, mode)
    outputs = iter(target.compile(text, **options).run(feeds))
    problems = [
        f"nn.{case.text} on {[tensor_type(x) for x in case.inputs]}, result {i}: {problem}"
        for case in cases
        for i, expected in enumerate(case.outputs)
        if (problem := describe_mismatch(next(outputs), expected, case.exact, case.within))
    ]
    assert not problems, "\n".join(problems)
