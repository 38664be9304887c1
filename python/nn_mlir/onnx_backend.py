"""The standard ONNX backend interface: `prepare`, `run_model`, `run_node`, `supports_device`.

A model whose shapes or attributes come from its inputs is compiled when it first runs, and
again for each new value of those inputs. All other data goes through compiled code.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend import base

from ._compile import compile
from ._error import Error, guard_methods, guarded
from ._model import Model

_ASKS_FOR_VALUES = re.compile(r"depends on the value of (.*?), which --input-value", re.DOTALL)
_CACHED_MODELS = 16


@guard_methods
class PreparedModel(base.BackendRep):
    """Compiles through `compiler`, which takes `options` and the pinned inputs."""

    def __init__(
        self, model: onnx.ModelProto, compiler: Callable[..., Model] = compile, **options: Any
    ) -> None:
        self._model, self._compiler, self._options = model, compiler, options
        fixed = {tensor.name for tensor in model.graph.initializer}
        fixed.update(options.get("input_values") or ())
        self._inputs = [value.name for value in model.graph.input if value.name not in fixed]
        self._outputs = base.namedtupledict("Outputs", [out.name for out in model.graph.output])
        #: The inputs whose values each compiled model is specialised on.
        self.pinned: list[str] = []
        self._pins_shapes = False
        self._cache: dict[object, Model] = {}
        try:
            self._cache[()] = compiler(model, **options)
        except Error as error:
            self._pin_more(error)

    def _pin_more(self, error: Error) -> None:
        """Pins the inputs that `error` asks for, or raises it if it asks for none."""
        asked = " ".join(_ASKS_FOR_VALUES.findall(str(error)))
        values = [n for n in self._inputs if f"'{n}'" in asked and n not in self.pinned]
        if values:
            self.pinned += values
        elif "--input-shape" in str(error) and not self._pins_shapes:
            self._pins_shapes = True
        else:
            raise error

    def _specialise(self, feeds: Mapping[str, NDArray[Any]]) -> Model:
        while True:
            values = {name: feeds[name] for name in self.pinned}
            shapes = {name: feeds[name].shape for name in self._inputs if self._pins_shapes}
            key = (*((v.dtype, v.shape, v.tobytes()) for v in values.values()), *shapes.values())
            if key in self._cache:
                return self._cache[key]
            options = dict(self._options)
            options["input_values"] = {**(options.get("input_values") or {}), **values}
            options["input_shapes"] = {**(options.get("input_shapes") or {}), **shapes}
            try:
                self._cache[key] = self._compiler(self._model, **options)
            except Error as error:
                self._pin_more(error)
            if len(self._cache) > _CACHED_MODELS:
                del self._cache[next(iter(self._cache))]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a mapping from names, a list in the graph's order, or the only input."""
        if kwargs:
            raise TypeError(f"run() got an unexpected keyword argument '{next(iter(kwargs))}'")
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(self._inputs):
                raise Error(f"got {len(arrays)} inputs, but the model takes {self._inputs}")
            inputs = dict(zip(self._inputs, arrays, strict=True))
        if set(inputs) != set(self._inputs):
            raise Error(f"got the inputs {list(inputs)}, but the model takes {self._inputs}")
        feeds = {name: np.asarray(value) for name, value in inputs.items()}
        model = self._specialise(feeds)
        data = {name: value for name, value in feeds.items() if name not in self.pinned}
        try:
            return self._outputs(*model.run(data))
        except Error as error:
            # An open extent of 1 may have a meaning of its own, as it has to Squeeze.
            self._pin_more(error)
        return self.run(feeds)


class Backend(base.Backend):
    """Keyword arguments are those of `nn_mlir.compile`."""

    @classmethod
    @guarded
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    @guarded
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise Error(f"the device '{device}' is not supported; for a GPU, pass target='vulkan'")
        return PreparedModel(model, **kwargs)

    @classmethod
    @guarded
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(names, inputs, strict=True))
        feeds = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in feeds.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
