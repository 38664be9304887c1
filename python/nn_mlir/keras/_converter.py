"""Walks a Keras model, and hands each layer to its handler."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras

from .. import graph as nn
from .._error import Error

Handler = Callable[..., Any]

_MASK = "_keras_mask"


def get_mask(x: nn.Variable) -> nn.Variable | None:
    """The boolean mask that travels with `x`, as in Keras. It lacks the last axis of `x`."""
    return getattr(x, _MASK, None)


def set_mask(x: nn.Variable, mask: nn.Variable | None) -> nn.Variable:
    """Returns `x` with `mask`."""
    masked = copy.copy(x)
    setattr(masked, _MASK, mask)
    return masked


def drop_mask(x: nn.Variable) -> None:
    """Takes the mask off `x` itself, so that its later users see none."""
    setattr(x, _MASK, None)


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    """Maps over nested lists, tuples and dicts."""
    if isinstance(value, Mapping):
        return {key: _map(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def _flatten(value: Any) -> list[Any]:
    """In Keras's order, which sorts a dict's keys."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in _flatten(item)]
    return [value]


def _is_graph(layer: Any) -> bool:
    return type(layer) is keras.Sequential or (
        isinstance(layer, keras.Function) and type(layer).call.__module__.startswith("keras.")
    )


def _arguments(node: Any) -> tuple[Any, dict[str, Any]]:
    """Leaves out the masks that Keras filled in, as they travel with the variables here."""
    tensors = _flatten([node.arguments.args, node.arguments.kwargs])
    implied = {id(getattr(tensor, _MASK, None)) for tensor in tensors} | {id(None)}
    keywords = {
        name: value
        for name, value in node.arguments.kwargs.items()
        if name not in ("mask", "query_mask", "value_mask", "key_mask")
        or not all(id(mask) in implied for mask in _flatten(value))
    }
    return node.arguments.args, keywords


def _nodes_in_order(model: Any) -> Iterator[Any]:
    """The calls that the outputs need, in the order in which Keras makes them."""
    needed, nodes = {id(tensor) for tensor in model.outputs}, []
    for depth in sorted(model._nodes_by_depth):
        for node in reversed(model._nodes_by_depth[depth]):
            if not node.is_input and needed.intersection(map(id, node.outputs)):
                needed.update(map(id, _flatten(_arguments(node))))
                nodes.append(node)
    given = {id(tensor) for tensor in model.inputs}
    return (node for node in reversed(nodes) if not given.issuperset(map(id, node.outputs)))


class Converter:
    """`built_in` is keyed by the names of Keras's own classes, and `custom` by classes."""

    def __init__(self, built_in: Mapping[str, Handler], custom: Mapping[type, Handler]) -> None:
        self._built_in, self._custom = built_in, custom
        self._graph = nn.Graph()

    def convert(self, model: Any) -> nn.Graph:
        if not _is_graph(model):
            raise Error(
                f"{type(model).__name__} is a subclassed model, which has no graph of layers; "
                "use keras.Model(x, model.call(x)) with x a keras.Input"
            )
        if not getattr(model, "_functional", model):
            raise Error("the model has no input; start it with keras.Input, or call build()")
        if unknown := dict.fromkeys(self._find_unknown(model)):
            raise Error("\n".join(unknown))
        inputs = []
        for tensor in model.inputs:
            shape = ["batch" if i == 0 and n is None else n for i, n in enumerate(tensor.shape)]
            inputs.append(self._graph.input(tensor.name, shape, dtype=tensor.dtype))
        outputs = _flatten(self._call_model(model, inputs))

        structure = getattr(model, "_outputs_struct", None)
        names = [tensor._keras_history.operation.name for tensor in model.outputs]
        if isinstance(structure, Mapping) and len(structure) == len(outputs):
            names = sorted(structure)
        for index, (name, y) in enumerate(zip(names, outputs, strict=True)):
            self._graph.output(y, name if names.count(name) == 1 else f"{name}_{index}")
        return self._graph

    def _find_handler(self, layer: Any) -> Handler | None:
        """By exact class, since a subclass may compute something else."""
        kind = type(layer)
        is_built_in = kind.__module__.startswith("keras.")
        name = kind.__name__ if isinstance(layer, keras.Layer) else f"ops.{kind.__name__}"
        return self._custom.get(kind) or (self._built_in.get(name) if is_built_in else None)

    def _find_unknown(self, layer: Any) -> Iterator[str]:
        if type(layer) in self._custom:
            return
        if type(layer) is keras.Sequential:
            children = layer.layers
        elif _is_graph(layer):
            children = [node.operation for node in _nodes_in_order(layer)]
        elif type(layer) is keras.layers.TimeDistributed:
            children = [layer.layer]
        else:
            children = []
            if not self._find_handler(layer):
                yield f"{_describe(layer)} is not supported; compile's `handlers` can add it"
        for child in children:
            yield from self._find_unknown(child)

    def _call_model(self, model: Any, inputs: Any) -> Any:
        if type(model) is keras.Sequential:
            x = inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs
            for layer in model.layers:
                x = self._call(layer, x)
            return x
        values = dict(zip(map(id, model.inputs), _flatten(inputs), strict=True))

        def resolve(x: Any) -> Any:
            return values[id(x)] if isinstance(x, keras.KerasTensor) else x

        for node in _nodes_in_order(model):
            arguments, keywords = _map(resolve, _arguments(node))
            results = _flatten(self._call(node.operation, *arguments, **keywords))
            values.update(zip(map(id, node.outputs), results, strict=True))
        return _map(resolve, model._outputs_struct)

    def _call_per_step(self, layer: Any, x: nn.Variable) -> nn.Variable:
        """TimeDistributed, with time folded into the batch."""
        leading, mask = x.extents[:2], get_mask(x)
        rows = x.reshape([leading[0] * leading[1], *x.extents[2:]])
        if mask is not None and mask.ndim > 2:
            rows = set_mask(rows, mask.reshape([rows.extent(0), *mask.extents[2:]]))
        y: nn.Variable = self._call(layer.layer, rows)
        y = y.reshape([*leading, *y.extents[1:]])
        return set_mask(y, mask if layer.supports_masking else None)

    def _call(self, layer: Any, *arguments: Any, **keywords: Any) -> Any:
        if keywords.pop("training", None):
            raise Error(f"{_describe(layer)} is called with training=True")
        with self._graph.scope(layer.name):
            if type(layer) not in self._custom and not keywords:
                if _is_graph(layer):
                    return self._call_model(layer, *arguments)
                if type(layer) is keras.layers.TimeDistributed:
                    return self._call_per_step(layer, *arguments)
            try:
                return self._call_handler(layer, arguments, keywords)
            except Error as error:
                raise Error(f"{_describe(layer)}: {error}") from None

    def _call_handler(self, layer: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        handler = self._find_handler(layer)
        if handler is None:
            raise Error(f"the arguments {list(keywords)} are not supported")
        if isinstance(layer, keras.Layer):
            if layer.compute_dtype != "float32" or layer.quantization_mode:
                raise Error(f"the dtype policy '{layer.dtype_policy.name}' is not supported")
            arguments, keywords = _map(_to_float32, (arguments, keywords))
        try:
            inspect.signature(handler).bind(layer, *arguments, **keywords)
        except TypeError as error:
            raise Error(f"its call is not supported: {error}") from None
        results = handler(layer, *arguments, **keywords)

        inputs = _flatten([arguments, keywords])

        def complete(y: nn.Variable) -> nn.Variable:
            if id(y) == id(inputs[0]):
                return y
            # Unless its handler set a mask, a result gets that of the first input.
            mask = get_mask(y if hasattr(y, _MASK) else inputs[0])
            keeps_mask = getattr(layer, "supports_masking", False)
            return set_mask(y.reinterpret(None), mask if keeps_mask else None)

        return _map(complete, results)


def _describe(layer: Any) -> str:
    return f"layer '{layer.name}' ({type(layer).__name__})"


def _to_float32(x: Any) -> Any:
    """A layer converts its floating-point inputs."""
    if isinstance(x, nn.Variable) and "float" in x.dtype and x.dtype != "float32":
        return set_mask(x.astype("float32"), get_mask(x))
    return x
