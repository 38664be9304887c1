"""Walks a Keras model as Keras runs it, and hands each layer to its handler."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

import keras

from .. import graph as nn
from .._error import Error
from ._masks import (
    get_mask,
    implied_masks,
    masks_of,
    replace_mask,
    set_mask,
    with_result_mask,
)
from ._structure import input_names, match_inputs, output_names
from ._training import differs_in_training
from ._types import as_tensor, is_array, is_float

Handler = Callable[..., Any]

_flatten, _map = keras.tree.flatten, keras.tree.map_structure
#: Given a tensor of the right type, these return that very tensor, and so keep its mask.
_CONVERSIONS = ("Cast", "ConvertToTensor")
_MASK_ARGUMENTS = ("mask", "query_mask", "value_mask", "key_mask")


def _is_graph(layer: Any) -> bool:
    return type(layer) is keras.Sequential or (
        isinstance(layer, keras.Function) and type(layer).call.__module__.startswith("keras.")
    )


def _functional(model: Any) -> Any:
    """None for a Sequential model that was never built from a single shape."""
    return model._functional if type(model) is keras.Sequential else model


def _nodes_in_order(model: Any) -> Iterator[Any]:
    """The order matters, since a layer may change the masks of its inputs."""
    given = {id(tensor) for tensor in model.inputs}
    for depth in sorted(model._nodes_by_depth, reverse=True):
        for node in model._nodes_by_depth[depth]:
            if not node.is_input and not given.issuperset(map(id, node.outputs)):
                yield node


def _takes(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


def _describe(layer: Any) -> str:
    return f"layer '{layer.name}' ({type(layer).__name__})"


class _LayerError(Error):
    """Already names the layer."""


@contextmanager
def _blame(layer: Any) -> Iterator[None]:
    try:
        yield
    except _LayerError:
        raise
    except Error as error:
        raise _LayerError(f"{_describe(layer)}: {error}") from None
    except Exception as error:
        raise _LayerError(f"{_describe(layer)}: {type(error).__name__}: {error}") from error


class Converter:
    """`built_in` is keyed by the names of Keras's own classes, and `custom` by classes."""

    def __init__(self, built_in: Mapping[str, Handler], custom: Mapping[type, Handler]) -> None:
        self._built_in, self._custom = built_in, custom
        self._graph = nn.Graph()
        #: The first layer called with training=True, which Keras hands on to all later ones.
        self._trained: Any = None

    def convert(self, model: Any) -> nn.Graph:
        if not _is_graph(model):
            raise Error(
                f"{type(model).__name__} is a subclassed model, which has no graph of layers; "
                "use keras.Model(x, model.call(x)) with x a keras.Input"
            )
        if _functional(model) is None:
            raise Error("the model has no input; start it with keras.Input, or call build()")
        if unknown := dict.fromkeys(self._find_unknown(model)):
            raise Error("\n".join(unknown))
        model = _functional(model)
        try:
            inputs = list(map(self._add_input, input_names(model), model.inputs))
            outputs = _flatten(self._run_nodes(model, inputs))
        except _LayerError as error:
            raise Error(*error.args) from error.__cause__
        for name, y in zip(output_names(model), outputs, strict=True):
            self._graph.output(y, name)
        return self._graph

    def _add_input(self, name: str, tensor: Any) -> nn.Variable:
        if not any(kind in tensor.dtype for kind in ("bool", "int", "float")):
            raise Error(f"the input '{name}' has the type {tensor.dtype}, which is not supported")
        shape = ["batch" if i == 0 and n is None else n for i, n in enumerate(tensor.shape)]
        return self._graph.input(name, shape, dtype=tensor.dtype)

    def _find_handler(self, layer: Any) -> Handler | None:
        """By exact class, since a subclass may compute something else."""
        kind = type(layer)
        if kind in self._custom:
            return self._custom[kind]
        if _is_graph(layer):
            return self._call_model
        if kind is keras.layers.TimeDistributed:
            return self._call_per_step
        name = kind.__name__ if isinstance(layer, keras.Layer) else f"ops.{kind.__name__}"
        return self._built_in.get(name) if kind.__module__.startswith("keras.") else None

    def _children(self, layer: Any) -> list[Any]:
        """The layers that are converted as a part of `layer`."""
        if type(layer) in self._custom:
            return []
        if type(layer) is keras.Sequential:
            return list(layer.layers)
        if _is_graph(layer):
            return [node.operation for node in _nodes_in_order(layer)]
        return [layer.layer] if type(layer) is keras.layers.TimeDistributed else []

    def _find_unknown(self, layer: Any) -> Iterator[str]:
        if not self._find_handler(layer):
            yield f"{_describe(layer)} is not supported; compile's `handlers` can add it"
        for child in self._children(layer):
            yield from self._find_unknown(child)

    def _run_nodes(self, model: Any, inputs: list[Any]) -> Any:
        values = dict(zip(map(id, model.inputs), inputs, strict=True))

        def resolve(x: Any) -> Any:
            return values[id(x)] if isinstance(x, keras.KerasTensor) else x

        for node in _nodes_in_order(model):
            arguments, keywords = self._arguments(node, resolve)
            results = _flatten(self._call(node.operation, arguments, keywords))
            if len(results) != len(node.outputs):
                counts = f"{len(results)} results in place of {len(node.outputs)}"
                raise _LayerError(f"{_describe(node.operation)}: its handler returned {counts}")
            values.update(zip(map(id, node.outputs), results, strict=True))
        return _map(resolve, model._outputs_struct)

    def _arguments(self, node: Any, resolve: Callable[[Any], Any]) -> Any:
        """If a user's handler does not take a tensor's own mask, it can have it by `get_mask`."""
        keywords, handler = dict(node.arguments.kwargs), self._custom.get(type(node.operation))
        own = {id(get_mask(x)) for x in node.arguments.keras_tensors} | {id(None)}
        moved: set[int] = set()
        for name in _MASK_ARGUMENTS:
            if handler and name in keywords and not _takes(handler, name):
                if (masks := set(map(id, _flatten(keywords[name])))) <= own:
                    moved |= masks - {id(None)}
                    del keywords[name]

        def resolve_with_mask(x: Any) -> Any:
            mask = get_mask(x)
            return set_mask(resolve(x), resolve(mask)) if id(mask) in moved else resolve(x)

        return _map(resolve_with_mask, (node.arguments.args, keywords))

    def _call_model(self, model: Any, inputs: Any, mask: Any = None) -> Any:
        if (functional := _functional(model)) is None:
            for layer in model.layers:
                keywords = {"mask": mask} if _takes(layer.call, "mask") else {}
                inputs = self._call(layer, [inputs], keywords)
                mask = masks_of(inputs)
            return inputs
        inputs = match_inputs(functional, inputs)
        for x, given in zip(inputs, _flatten(mask), strict=False):
            if given is not None:
                replace_mask(x, given)
        outputs = self._run_nodes(functional, inputs)
        return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs

    def _require_separate_rows(self, layer: Any) -> None:
        """No layer mixes the rows of a batch in inference, but a function of keras.ops may."""
        for child in self._children(layer):
            self._require_separate_rows(child)
        if isinstance(layer, keras.Layer) or not hasattr(layer, "axis"):
            return
        rank = len(_flatten(layer.input)[0].shape)
        if any(axis in (None, 0, -rank) for axis in _flatten(layer.axis)):
            raise Error(f"{_describe(layer)} works across the batch, which is not supported here")

    def _call_per_step(
        self, layer: Any, inputs: nn.Variable, mask: nn.Variable | None = None
    ) -> nn.Variable:
        """TimeDistributed, with time folded into the batch."""
        self._require_separate_rows(layer.layer)
        batch, steps = inputs.extents[:2]

        def fold(x: nn.Variable) -> nn.Variable:
            return x.reshape([batch * steps, *x.extents[2:]])

        rows, keywords = fold(inputs), {}
        if mask is not None and _takes(layer.layer.call, "mask"):
            rows = set_mask(rows, fold(mask))
            if _takes(self._find_handler(layer.layer) or fold, "mask"):
                keywords["mask"] = get_mask(rows)
        y: nn.Variable = self._call(layer.layer, [rows], keywords)
        return y.reshape([batch, steps, *y.extents[1:]])

    def _call(self, layer: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        handler = self._find_handler(layer)
        assert handler
        with self._graph.scope(layer.name), _blame(layer):
            if isinstance(layer, keras.Layer):
                return self._call_layer(layer, handler, list(arguments), keywords)
            results = _invoke(handler, layer, arguments, keywords)
            if type(layer).__name__ in _CONVERSIONS:
                return results
            return _map(lambda y: y.reinterpret(None), results)

    def _call_layer(
        self, layer: Any, handler: Handler, arguments: list[Any], keywords: dict[str, Any]
    ) -> Any:
        is_custom, is_container = type(layer) in self._custom, bool(self._children(layer))
        if not is_container and (layer.compute_dtype != "float32" or layer.quantization_mode):
            raise Error(f"the dtype policy '{layer.dtype_policy.name}' is not supported")
        if not is_custom:
            arguments, keywords = _map(self._to_variable, (arguments, keywords))
        if is_custom or (layer.autocast and layer._convert_input_args):
            arguments, keywords = _map(lambda x: _autocast(x, layer), (arguments, keywords))

        training = keywords.pop("training", None)
        bound = inspect.signature(layer.call).bind(*arguments, **keywords)
        positional = list(bound.arguments)[: len(arguments)]
        training = bound.arguments.get("training", training)
        self._check_training(layer, training)
        bound.apply_defaults()
        first, *_ = bound.arguments.values()
        inherited = keywords.get("mask")
        inherited = _flatten(masks_of(first) if inherited is None else inherited)
        implied = implied_masks(bound.arguments)

        if not is_custom:
            # The order of a handler's parameters then need not be that of every Keras version.
            keywords |= dict(zip(positional[1:], arguments[1:], strict=True))
            keywords.pop("training", None)
            keywords.pop(next(iter(bound.arguments)), None)
            arguments, positional = [first], []
        keywords |= {n: m for n, m in implied.items() if _takes(handler, n) and n not in positional}
        results = _invoke(handler, layer, arguments, keywords)
        if _is_graph(layer) and not is_custom:
            return results

        inputs, masks = _flatten([arguments, keywords]), chain(inherited, repeat(None))
        finished = [
            y if any(y is x for x in inputs) else with_result_mask(y, mask, layer.supports_masking)
            for y, mask in zip(_flatten(results), masks, strict=False)
        ]
        return keras.tree.pack_sequence_as(results, finished)

    def _to_variable(self, value: Any) -> Any:
        return as_tensor(self._graph, value) if is_array(value) else value

    def _check_training(self, layer: Any, training: bool | None) -> None:
        if training and self._trained is None:
            self._trained = layer
        if self._trained is None or training is False or self._children(layer):
            return
        if type(layer) in self._custom:
            differs = training or _takes(layer.call, "training")
        else:
            differs = differs_in_training(layer)
        if differs:
            origin = "" if training else f", which Keras hands on from {_describe(self._trained)}"
            raise Error(f"it is called with training=True{origin}")


def _autocast(x: Any, layer: Any) -> Any:
    if isinstance(x, nn.Variable) and is_float(x) and x.dtype != layer.compute_dtype:
        return set_mask(x.astype(layer.compute_dtype), get_mask(x))
    return x


def _invoke(handler: Handler, layer: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Refuses an argument that the handler does not take."""
    try:
        inspect.signature(handler).bind(layer, *arguments, **keywords)
    except TypeError as error:
        raise Error(f"its call is not supported: {error}") from None
    results = handler(layer, *arguments, **keywords)
    for y in _flatten(results):
        if not isinstance(y, nn.Variable):
            raise Error(f"its handler must return variables, not a {type(y).__name__}")
    return results
