"""`torch.compile(module, backend="nn_mlir")`, for inference."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._arrays import as_array
from ._compile import compile
from ._error import Error
from ._model import Model
from ._torch.arguments import copy_as_tensor

_SAMPLES = 16


def _example(node: torch.fx.Node) -> Any:
    return node.meta.get("example_value")


def _is_weight(value: Any) -> bool:
    """TorchDynamo passes a module's parameters and buffers as arguments, and marks the latter."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


class _Watched:
    """Notices most changes to a weight, at a cost that does not grow with it."""

    def __init__(self, weight: torch.Tensor) -> None:
        # A write through `.data` leaves the version as it was.
        self._values = as_array(weight).flat
        self._step = max(weight.numel() // _SAMPLES, 1)
        self._seen = self._look(weight)

    def _look(self, weight: torch.Tensor) -> tuple[int, int, bytes]:
        version = 0 if weight.is_inference() else weight._version
        return weight.data_ptr(), version, self._values[:: self._step].tobytes()

    def has_changed(self, weight: torch.Tensor) -> bool:
        return self._look(weight) != self._seen


class _Bound(torch.nn.Module):  # type: ignore[misc]
    """A graph that holds its weights, and reads its extents from its inputs."""

    def __init__(self, graph: _Graph, arguments: Sequence[Any]) -> None:
        super().__init__()
        # Behind a function, the checks for state do not search it.
        self._graph: Callable[[], _Graph] = lambda: graph
        self.module = graph.module
        self._numbers = {position: arguments[position] for position in graph.numbers}
        for position in graph.weights:
            self.register_buffer(f"weight_{position}", arguments[position].detach())

    def forward(self, *x: torch.Tensor) -> Any:
        graph = self._graph()
        arguments = self._numbers | dict(zip(graph.inputs, x, strict=True))
        arguments |= {position: getattr(self, f"weight_{position}") for position in graph.weights}
        arguments |= {p: x[index].shape[axis] for p, (index, axis) in graph.extents.items()}
        results = self.module(*(arguments[position] for position in sorted(arguments)))
        return [r if isinstance(r, torch.Tensor) else torch.full((), r) for r in results]


class _WithoutGradient(torch.autograd.Function):  # type: ignore[misc]
    """Makes a backward pass fail, where it would otherwise silently skip the model."""

    @staticmethod
    def forward(context: Any, run: Callable[[], list[Any]], *sources: Any) -> tuple[Any, ...]:
        return tuple(run())

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise Error("the nn_mlir back end is for inference, and has no gradients")


class _Graph:
    """Compiles at its first call, and again for other weights or numbers."""

    def __init__(self, module: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self.module, self._options = module, options
        nodes = module.graph.find_nodes(op="placeholder")
        # Each of these holds positions among the arguments.
        tensors = [p for p, value in enumerate(examples) if isinstance(value, torch.Tensor)]
        self.weights = [p for p in tensors if _is_weight(examples[p])]
        self.inputs = [p for p in tensors if not _is_weight(examples[p])]
        self._axes: dict[str, dict[int, str]] = {}
        sources = {}
        for index, position in enumerate(self.inputs):
            for axis, extent in enumerate(_example(nodes[position]).shape):
                if isinstance(extent, torch.SymInt) and not extent.node.expr.is_number:
                    self._axes.setdefault(f"x_{index}", {})[axis] = str(extent)
                    sources[str(extent)] = (index, axis)
        symbols = {p: str(_example(node)) for p, node in enumerate(nodes) if p not in tensors}
        self.extents = {p: sources[symbol] for p, symbol in symbols.items() if symbol in sources}
        self.numbers = [p for p in symbols if p not in self.extents]
        [output] = module.graph.find_nodes(op="output")
        self._gives_tensor = [isinstance(_example(node), torch.Tensor) for node in output.args[0]]
        self._models: dict[Any, tuple[Model, list[_Watched]]] = {}
        self._lock = threading.Lock()

    def _compile(self, arguments: Sequence[Any]) -> Model:
        for position in (*self.weights, *self.inputs):
            if (device := arguments[position].device).type != "cpu":
                raise Error(f"the nn_mlir back end takes tensors on the CPU, and not on {device}")
        examples = tuple(copy_as_tensor(arguments[position]) for position in self.inputs)
        bound = _Bound(self, arguments)
        return compile(bound, example_inputs=examples, dynamic_axes=self._axes, **self._options)

    def _find_model(self, arguments: Sequence[Any]) -> Model:
        weights = [arguments[position] for position in self.weights]
        # Modules of one class share a graph.
        key = (*map(id, weights), *(arguments[position] for position in self.numbers))
        with self._lock:
            model, watched = self._models.get(key, (None, []))
            if model is None or any(map(_Watched.has_changed, watched, weights)):
                with torch.inference_mode(False):
                    model = self._compile(arguments)
                self._models[key] = model, [_Watched(weight) for weight in weights]
        return model

    def __call__(self, *arguments: Any) -> list[Any]:
        model = self._find_model(arguments)

        def run() -> list[torch.Tensor]:
            given = {f"x_{index}": arguments[p] for index, p in enumerate(self.inputs)}
            return list(map(_to_tensor, model.run({i.name: given[i.name] for i in model.inputs})))

        results = _WithoutGradient.apply(run, *arguments) if torch.is_grad_enabled() else run()
        pairs = zip(results, self._gives_tensor, strict=True)
        return [result if is_tensor else result.item() for result, is_tensor in pairs]


def _to_tensor(array: Any) -> torch.Tensor:
    return copy_as_tensor(array) if array.dtype.name == "bfloat16" else torch.from_numpy(array)


def _refuse_writes(module: Any) -> None:
    """Runs the graph on tensors without data, whose versions count the writes to them."""
    nodes = module.graph.find_nodes(op="placeholder")
    examples = [_example(node) for node in nodes]
    with torch.inference_mode(False), torch.no_grad():
        copies = [x.clone() if isinstance(x, torch.Tensor) else x for x in examples]
        module(*copies)
    for node, copy in zip(nodes, copies, strict=True):
        if isinstance(copy, torch.Tensor) and copy._version:
            raise Error(f"the nn_mlir back end cannot change '{node.name}' in place")


def backend(
    module: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., list[Any]]:
    """`options` are keywords of `nn_mlir.compile`."""
    _refuse_writes(module)
    defaults = {"threads": torch.get_num_threads(), "cache_dir": True}
    return _Graph(module, examples, defaults | dict(options or {}))
