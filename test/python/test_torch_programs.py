"""Models that PyTorch has already exported, traced or scripted."""

import nn_mlir
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(autouse=True, scope="module")
def imports():
    global torch, Dim, Function, Pair, check, freeze, load, script, trace
    import torch
    from nn_testing.torch_modules import Function, Pair, check
    from torch.export import Dim

    # PyTorch has these only in private modules.
    from torch.jit._freeze import freeze
    from torch.jit._script import script
    from torch.jit._serialization import load
    from torch.jit._trace import trace


@pytest.fixture(params=["program", "file", "file without examples", "onnx"])
def export(request, tmp_path):
    def export(module, args, dynamic_shapes=None, kwargs=None):
        options = {"kwargs": kwargs, "dynamic_shapes": dynamic_shapes}
        if request.param == "onnx":
            return torch.onnx.export(module.eval(), args, dynamo=True, verbose=False, **options)
        program = torch.export.export(module.eval(), args, **options)
        if request.param == "program":
            return program
        if request.param == "file without examples":
            program.example_inputs = None
        torch.export.save(program, tmp_path / "model.pt2")
        return tmp_path / "model.pt2"

    return export


def assert_refuses(model, *lengths):
    with pytest.raises(nn_mlir.Error, match="PyTorch exported this model for"):
        model(*map(torch.randn, lengths))


def test_attention_at_any_batch(export):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = nn_mlir.compile(export(layer, (torch.randn(2, 5, 8),), [{0: Dim.AUTO, 1: Dim.AUTO}]))
    assert [info.name for info in model.inputs] == ["src"]
    for batch, length in [(1, 1), (1, 4), (3, 7)]:
        check(model, layer, torch.randn(batch, length, 8))


def test_guards_and_ranges(export):
    module = Function(lambda _, x: x * 3 if x.shape[0] % 3 == 1 and x.shape[0] < 9 else x)
    model = nn_mlir.compile(export(module, (torch.ones(4),), [{0: Dim.AUTO}]))
    check(model, module, torch.randn(7))
    assert_refuses(model, 5)
    assert_refuses(model, 10)


def test_derived_extents(export):
    module, n = Pair(lambda _, x, y: x.sum() + y), Dim("n", min=3, max=9)
    model = nn_mlir.compile(
        export(module, (torch.ones(5), torch.ones(8)), [{0: n + 1}, {0: 2 * n}])
    )
    check(model, module, torch.randn(4), torch.randn(6))
    for lengths in [(4, 7), (4, 8), (3, 4), (11, 20)]:
        assert_refuses(model, *lengths)


def test_keywords_constants_and_integers(export):
    class Scale(torch.nn.Module):
        def forward(self, x, factor, n, y):
            return x[1:] * factor + y if n > 2 else x

    kwargs = {"y": torch.ones(1), "n": 5}
    shapes = {"x": {0: Dim.AUTO}, "factor": None, "y": None, "n": Dim.DYNAMIC}
    model = nn_mlir.compile(export(Scale(), (torch.ones(4), 3), shapes, kwargs))
    assert model(x=[1, 2, 3], y=[10], n=3).tolist() == [16, 19]
    with pytest.raises(nn_mlir.Error, match="exported this model for n"):
        model(x=[1, 2, 3], y=[10], n=2)


def test_state_is_refused(export):
    module = Function(lambda self, x: self.total.add_(x) * 1, buffers={"total": torch.zeros(2)})
    with pytest.raises(nn_mlir.Error, match="forward changes 'total'"):
        nn_mlir.compile(export(module, (torch.ones(2),)))
    assert not module.total.any()


def test_recurrent_layer(export):
    module = torch.nn.LSTM(3, 4, batch_first=True)
    model = nn_mlir.compile(export(module, (torch.randn(2, 5, 3),), [{0: Dim.AUTO}]))
    check(model, module, torch.randn(3, 5, 3))


def test_onnx_program_is_left_alone_and_its_doubts_are_told():
    module = Function(lambda _, x: x if x.shape[0] == 1 else x * 2).eval()
    program = torch.onnx.export(module, (torch.ones(3),), dynamic_shapes=[{0: "n"}], verbose=False)
    before = program.model_proto
    with pytest.warns(UserWarning, match=r"x.shape\[0\] != 1, which calls do not check"):
        nn_mlir.compile(program)
    assert program.model_proto == before


def test_bad_programs(tmp_path):
    (tmp_path / "broken.pt2").write_bytes(b"PK\3\4")
    for name in ("broken.pt2", "absent.pt2"):
        with pytest.raises(nn_mlir.Error, match=f"cannot .*{name}"):
            nn_mlir.compile(tmp_path / name)
    program = torch.export.export(torch.nn.ReLU(), (torch.ones(2),))
    with pytest.raises(nn_mlir.Error, match="takes no 'dynamic_axes'"):
        nn_mlir.compile(program, dynamic_axes={"input": [0]})


def convolution():
    nn = torch.nn
    return nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Dropout()).eval()


def test_traced_module(tmp_path):
    module, x = convolution(), torch.randn(2, 2, 6)
    traced = trace(module, x)
    check(nn_mlir.compile(traced), module, x)
    traced.save(tmp_path / "traced.pt")
    loaded = load(tmp_path / "traced.pt")
    model = nn_mlir.compile(loaded, example_inputs=x, dynamic_axes={"input": [0, 2]})
    check(model, module, torch.randn(1, 2, 9))
    check(nn_mlir.compile(freeze(traced), example_inputs=x), module, x)


def test_scripted_module():
    class Gate(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = convolution().train()

        def forward(self, x, gain: float = 2.0, bias: float = 0.0):
            y = self.body(x) + bias
            return y * gain if x.shape[0] > 2 else -y

    module = Gate()
    scripted = script(module)
    examples = {"x": torch.randn(2, 2, 6), "gain": 3.0}
    model = nn_mlir.compile(scripted, example_inputs=examples, dynamic_axes={"x": [0]})
    assert scripted.training
    for batch in (1, 5):
        x = torch.randn(batch, 2, 6)
        torch.testing.assert_close(torch.from_numpy(model(x)), module.eval()(x, 3.0))


def test_symbolically_traced_module():
    module, x = convolution(), torch.randn(2, 2, 6)
    traced = torch.fx.symbolic_trace(module)
    check(nn_mlir.compile(traced, example_inputs=x, dynamic_axes={"input": [0]}), module, x[:1])


def test_traced_function():
    model = nn_mlir.compile(trace(lambda a, b: a - 2 * b, (torch.ones(1), torch.ones(1))))
    assert model(b=[1], a=[5]) == 3


def test_scripted_state_is_refused():
    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            self.total = self.total + x
            return self.total * 1

    scripted = script(Total())
    with pytest.raises(nn_mlir.Error, match="forward changes 'total'"):
        nn_mlir.compile(scripted, example_inputs=torch.zeros(2))
    assert not scripted.total.any()
