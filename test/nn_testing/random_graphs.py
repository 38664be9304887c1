"""A seeded generator of valid ONNX graphs.

Each proposed node runs at once on ONNX Runtime. That rejects invalid ones, and gives shapes
and expected values without a second set of shape rules. A twin run with rounding-sized noise
rejects nodes that are too ill-conditioned to compare.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from .onnx_graphs import GraphBuilder, onnxruntime_session

MAX_ELEMENTS = 40_000
MAX_DRIFT = 2e-5


@dataclass(eq=False)
class Value:
    array: np.ndarray
    #: The same, had every op before it rounded differently.
    twin: np.ndarray
    #: Whether every implementation gives the same bits, so that comparing it is safe.
    exact: bool = True
    #: "input", "constant" or the Step that computes it.
    source: object = "input"
    #: For an input, the axes that are declared dynamic.
    dynamic: tuple = ()
    #: Whether the graph declares it as float16. The arrays hold the f32 that it is computed in.
    half: bool = False

    @property
    def stored(self):
        return self.array.astype(np.float16) if self.half else self.array

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim


@dataclass(eq=False)
class Step:
    op: str
    inputs: list
    attributes: dict
    outputs: list = field(default_factory=list)


@dataclass(frozen=True)
class Case:
    """The graph that computes `outputs`. Values in `cut` become inputs."""

    outputs: tuple
    cut: frozenset = frozenset()
    static: bool = False
    #: Seeds the order of the nodes in the file; None for the order of computing.
    shuffle: int | None = None

    def build(self):
        """Returns the graph, and the computed values that it holds, with their names."""
        g, names, computed = GraphBuilder(), {None: None}, {}

        def visit(value):
            if value in names:
                return names[value]
            step = value.source
            if step == "constant":
                names[value] = g.constant(value.stored)
            elif step == "input" or value in self.cut:
                dynamic = () if self.static else value.dynamic
                # Odd extents share a name with their equals, and even ones have none.
                shape = [
                    n if axis not in dynamic else f"n{n}" if n % 2 else None
                    for axis, n in enumerate(value.shape)
                ]
                names[value] = g.input(value.stored, shape)
            else:
                operands = [visit(x) for x in step.inputs]
                results = [f"v{len(g.nodes)}_{i}" for i in range(len(step.outputs))]
                g.node(step.op, *operands, outputs=results, **step.attributes)
                names.update(zip(step.outputs, results, strict=True))
                computed.update({x: names[x] for x in step.outputs if not x.half})
            return names[value]

        g.output(*(visit(value) for value in self.outputs))
        if self.shuffle is not None:
            # Nothing needs this node, and no runtime has its op.
            g.Unheard(g.outputs[0].name)
            np.random.default_rng(self.shuffle).shuffle(g.nodes)
        return g, computed

    def simplifications(self):
        computed = self.build()[1]
        if not self.static:
            yield replace(self, static=True)
        if self.shuffle is not None:
            yield replace(self, shuffle=None)
        for value in computed:
            # Another result of the same node is no simpler.
            if [value.source] != [output.source for output in self.outputs] and value.array.size:
                yield replace(self, outputs=(value,))
        for value in self.outputs if len(self.outputs) > 2 else ():
            yield replace(self, outputs=tuple(v for v in self.outputs if v is not value))
        for value in reversed(computed):
            if value not in self.outputs and value not in self.cut:
                yield replace(self, cut=self.cut | {value})


def shrink(case, fails):
    """Returns a case that still `fails`, and that has no simplification that does."""
    while simpler := next(filter(fails, case.simplifications()), None):
        case = simpler
    return case


class Rejected(Exception):
    """A proposed node is invalid, too large or ill-conditioned."""


class Generator:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dynamic_share = self.choose([0, 0, 0.3, 1])
        self.zero_share = self.choose([0] * 7 + [0.15])
        self.awkward_share = self.choose([0, 0, 0.3, 0.7])
        self.values, self.used = [], set()

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def sometimes(self, chance=0.5):
        return bool(self.rng.random() < chance)

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def extent(self):
        if self.sometimes(self.zero_share):
            return 0
        return self.choose([1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 24, 33])

    def constant(self, array):
        array = np.asarray(array, np.float32 if isinstance(array, float) else None)
        return Value(array, array, source="constant")

    def input(self, array, may_be_dynamic=True):
        axes = range(array.ndim if may_be_dynamic else 0)
        return Value(
            array, array, dynamic=tuple(a for a in axes if self.sometimes(self.dynamic_share))
        )

    def fresh(self, shape, *, constant=0.5, scale=1.0, may_be_dynamic=True):
        """A new input or constant of floats. Their coarse steps make ties common."""
        if np.prod(shape) > MAX_ELEMENTS:
            raise Rejected
        array = np.asarray(np.round(self.rng.standard_normal(shape) * 16) / 16 * scale, np.float32)
        if self.sometimes(constant):
            return self.constant(array)
        if array.size and self.sometimes(self.awkward_share):
            array = self.make_awkward(array)
        return self.input(array, may_be_dynamic)

    def make_awkward(self, array):
        """Real data is often flat, far from 0, or has one feature that dwarfs the rest."""
        kind = self.choose(["flat", "offset", "outlier"])
        if kind == "flat":
            return np.full_like(array, self.choose([0.7, 0.1, 255.0]))
        if kind == "offset":
            return np.asarray(array + self.choose([100, -1000, 4096]))
        last = np.atleast_1d(array).shape[-1]
        factors = np.where(np.arange(last) == self.integer(0, last - 1), 1000, 1)
        return np.float32(array * factors).reshape(array.shape)

    def pick(self, ranks=range(6), *, exact=False, empty=False):
        """A float value, most often a recent one."""
        fitting = [
            value
            for value in self.values
            if value.rank in ranks and value.exact >= exact and (empty or value.array.size)
        ]
        if fitting and self.sometimes(0.92):
            return fitting[-min(self.rng.geometric(0.65), len(fitting))]
        rank = self.choose([rank for rank in ranks if rank or len(ranks) == 1] + list(ranks[-3:-1]))
        value = self.fresh([max(self.extent(), 0 if empty else 1) for _ in range(rank)], constant=0)
        self.values.append(value)
        return value

    def partner(self, x, *, exact=False):
        """A value that broadcasts with `x`."""

        def fits(value):
            pairs = zip(value.shape[::-1], x.shape[::-1], strict=False)
            return value.exact >= exact and all(a == b or 1 in (a, b) for a, b in pairs)

        fitting = list(filter(fits, self.values))
        if fitting and self.sometimes():
            return self.choose(fitting)
        return self.fresh(
            [n if self.sometimes(0.7) else 1 for n in x.shape[self.integer(0, x.rank) :]]
        )

    def apply(
        self,
        op,
        *operands,
        outputs=1,
        noise=3e-7,
        hidden=False,
        wide=False,
        bounded=True,
        **attributes,
    ):
        """Adds a node.

        A `noise` of 0 says that it does not round, or rounds alike everywhere. A `hidden` result
        may be of any size and magnitude, and only the caller uses it. With `wide`, the oracle
        computes in float64, because its own long sums drift. Unless it is `bounded`, it may
        take and give any finite number.
        """
        inputs = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        given = [x for x in inputs if x is not None]
        # A sum that nearly cancels may be exactly zero in another order, and 0 / 0 is NaN.
        if op == "Div" and not given[1].exact and (np.abs(given[1].array) < 1e-6).any():
            raise Rejected
        g = GraphBuilder()
        names = [f"y{i}" for i in range(outputs)]

        def widen(array):
            return np.float64(array) if wide and array.dtype.kind == "f" else array

        g.node(op, *(x and g.input(widen(x.array)) for x in inputs), outputs=names, **attributes)
        g.output(*names)
        try:
            session = onnxruntime_session(g.model())
            arrays = session.run(None, g.feeds)
            twin_feeds = (np.asarray(widen(x.twin)) for x in given)
            twins = session.run(None, dict(zip(g.feeds, twin_feeds, strict=True)))
        except Exception as error:
            raise Rejected from error

        step = Step(op, inputs, attributes)
        for array, twin in zip(arrays, twins, strict=True):
            if array.size > MAX_ELEMENTS and not hidden:
                raise Rejected
            if array.dtype.kind == "f":
                array = array.astype(np.float32)
                largest = np.abs(array).max(initial=0)
                if not largest < (np.inf if not bounded else 1e30 if hidden else 1e4):
                    raise Rejected
                # An error is relative to what was summed, which may have cancelled.
                reach = max(largest, *(np.abs(x.array).max(initial=0) / 4 for x in given[:1]))
                reach = reach if bounded else largest
                error = self.rng.uniform(-1, 1, twin.shape)
                # The roundings of a long sum do not cancel, and it has too few results to be
                # sure of a large draw.
                error = np.sign(error) if wide else error
                twin = np.asarray(twin + error * noise * reach, np.float32)
                if not np.abs(twin - array).max(initial=0) <= MAX_DRIFT * largest:
                    raise Rejected
            exact = not noise and all(x.exact for x in given)
            half = op != "Cast" and any(x.half for x in given)
            step.outputs.append(Value(array, twin, exact, step, half=half))
        self.used.update(given)
        if not hidden:
            self.values += [value for value in step.outputs if value.array.dtype == np.float32]
        return step.outputs[0] if outputs == 1 else step.outputs


def generate(seed, proposals):
    """`proposals` are functions that each add a node or a few to a Generator."""
    generator = Generator(seed)
    remaining = generator.integer(2, 9)
    while remaining:
        try:
            generator.choose(proposals)(generator)
            remaining -= 1
        except Rejected:
            pass
    computed = [value for value in generator.values if isinstance(value.source, Step)]
    outputs = tuple(v for v in computed if v not in generator.used or generator.sometimes(0.1))
    return Case(outputs, shuffle=seed if generator.sometimes(0.3) else None)
