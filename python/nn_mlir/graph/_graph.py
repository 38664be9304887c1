"""A model under construction."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._arrays import numpy_type
from .._compile import import_compiler
from .._error import Error
from ._arguments import check_order, dtype_name
from ._drawing import Drawing
from ._errors import error, user_line
from ._extent import Extent
from ._variable import Variable

if TYPE_CHECKING:
    from .._compiler import Builder

_T = TypeVar("_T")
#: One operand of an op's definition: absent, a value, or a list of them.
Operand = Variable | Sequence[Variable | Extent] | None


class Graph:
    """Holds inputs, constants, ops and outputs. `nn_mlir.compile` takes one.

    It prints as MLIR, and a notebook shows its drawing.
    """

    def __init__(self) -> None:
        self._builder: Builder = import_compiler().Builder()
        self._drawing = Drawing()
        self._scopes: list[str] = []
        self._input_names: set[str] = set()
        self._output_names: set[str] = set()

    def input(
        self,
        name: str,
        shape: Sequence[int | str | None],
        order: str | None = None,
        dtype: Any = "float32",
    ) -> Variable:
        """Adds an input. An extent that is a name, or None, is chosen at each call."""
        if name in self._input_names:
            raise error(f"there is already an input '{name}'")
        extents = [-1 if n is None or isinstance(n, str) else operator.index(n) for n in shape]
        if any(n < 0 and n == given for n, given in zip(extents, shape, strict=True)):
            raise error("an extent cannot be negative; a name or None makes it dynamic")
        names = [n if isinstance(n, str) else "" for n in shape]
        type_name, order = dtype_name(dtype), check_order(order, len(shape))
        value = self._call(self._builder.add_input, name, type_name, extents, names)
        self._input_names.add(name)
        variable = Variable(self, value, order, type_name.startswith("u"))
        self._drawing.add("input", name, [], [variable])
        return variable

    def constant(self, value: Any, order: str | None = None, dtype: Any = None) -> Variable:
        """Adds a copy of an array. Python's floats become float32."""
        if dtype is None and not hasattr(value, "dtype") and np.asarray(value).dtype.kind == "f":
            dtype = "float32"
        type_name = dtype_name(np.asarray(value).dtype if dtype is None else dtype)
        array = np.asarray(value, numpy_type(type_name), order="C")
        order, data = check_order(order, array.ndim), array.reshape(-1).view(np.uint8)
        handle = self._call(self._builder.add_constant, type_name, array.shape, data)
        variable = Variable(self, handle, order, type_name.startswith("u"))
        self._drawing.add("constant", str(array) if array.ndim == 0 else "constant", [], [variable])
        return variable

    def output(self, variable: Variable, name: str | None = None) -> None:
        """Adds an output, after those added so far."""
        name = f"output{len(self._output_names)}" if name is None else name
        if name in self._output_names:
            raise error(f"there is already an output '{name}'")
        if not isinstance(variable, Variable):
            raise error(f"an output must be a Variable, not a {type(variable).__name__}")
        self._builder.add_output(self._handle(variable), name, variable.is_unsigned)
        self._output_names.add(name)
        self._drawing.add("output", name, [variable], [])

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Names the ops added within it, for errors and profiles, in place of their lines."""
        self._scopes.append(name)
        try:
            yield
        finally:
            self._scopes.pop()

    def op(
        self,
        name: str,
        operands: Sequence[Operand],
        orders: Sequence[str | None],
        attributes: Mapping[str, Any] | None = None,
        *,
        unsigned: bool | None = None,
        activations: Sequence[tuple[str, float, float]] = (),
    ) -> list[Variable]:
        """Adds any op of the dialect, such as "conv", with a result for each of `orders`.

        A result with the first operand's element type has its sign, unless `unsigned` says.
        """
        groups = [[x] if isinstance(x, Variable) else list(x or ()) for x in operands]
        handles = [[self._handle(value) for value in group] for group in groups]
        given = {key: value for key, value in (attributes or {}).items() if value is not None}
        add = self._builder.add_op
        values = self._call(add, f"nn.{name}", handles, given, activations, len(orders))

        inputs = [value for group in groups for value in group if isinstance(value, Variable)]
        results = []
        for value, order in zip(values, orders, strict=True):
            dtype, shape = self._builder.get_type(value)
            inherits = bool(inputs) and inputs[0].dtype == f"u{dtype}"
            is_unsigned = inherits if unsigned is None else unsigned and dtype.startswith("int")
            results.append(Variable(self, value, check_order(order, len(shape)), is_unsigned))
        self._drawing.add("op", name, inputs, results)
        return results

    def to_bytecode(self) -> bytes:
        if not self._output_names:
            raise error("the graph has no outputs; add them with Graph.output")
        return self._call(self._builder.write, True)

    def __str__(self) -> str:
        return self._call(self._builder.write, False).decode()

    def to_dot(self) -> str:
        """The drawing, in Graphviz's language."""
        return self._drawing.to_dot()

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Writes the drawing with Graphviz's `dot`, in the format of the path's suffix."""
        self._drawing.save(path)

    def _repr_svg_(self) -> str | None:
        return self._drawing.to_svg()

    def _call(self, method: Callable[..., _T], *arguments: Any) -> _T:
        """Calls the builder at the user's location."""
        name, line = ("/".join(self._scopes), 0) if self._scopes else user_line()
        self._builder.set_location(os.fsencode(name), line)
        try:
            return method(*arguments)
        except Error as cause:
            raise error(str(cause)) from None

    def _handle(self, value: Variable | Extent) -> int:
        if not isinstance(value, Variable | Extent):
            raise error(f"expected a Variable, not a {type(value).__name__}")
        if value.graph is not self:
            raise error("an operand belongs to another graph")
        return value._value
