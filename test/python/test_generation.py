"""Streams with a context."""

import pickle
import re
import sys

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing import language_models, real_models
from nn_testing.decoders import VOCABULARY, Decoder, whole_sequence
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.targets import TARGETS
from nn_testing.tools import BUILD, run_command, run_tool

IDS = np.random.default_rng(0).integers(0, VOCABULARY, (1, 12))


def logits_of(g, ids, **others):
    return run_onnxruntime(g.model(), whole_sequence(g, ids, **others))[0]


@pytest.fixture(scope="module")
def decoder():
    g = Decoder().build()
    return nn_mlir.compile(g.model(), streaming=True, context=12), logits_of(g, IDS)


def test_the_caller_passes_only_tokens_and_the_cache_stays_in_place(decoder):
    model, expected = decoder
    assert [info.name for info in model.inputs if info.state is None] == ["input_ids"]
    stream = model.stream()
    cache = stream.state["past.0.decoder.key"]
    assert cache.shape == (1, 2, 12, 8) and not cache.any()
    assert_outputs_match([stream(IDS[:, :5])], [expected[:, :5]])
    assert stream.length == 5 and cache[:, :, :5].all() and not cache[:, :, 5:].any()
    assert stream.state["past.0.decoder.key"] is cache


def test_run_leaves_its_inputs_alone(target):
    g = Decoder(layers=1).build()
    model = target.compile(g.model(), streaming=True, context=12)
    stream = model.stream()
    stream(IDS[:, :5])
    assert isinstance(stream.state["past.0.decoder.key"], nn_mlir.DeviceArray) == (
        target.name == "vulkan"
    )
    state = {name: np.asarray(value) for name, value in stream.state.items()}
    logits = model.run(state | {"input_ids": IDS[:, 5:]})[0]
    assert_outputs_match([logits], [logits_of(g, IDS)[:, 5:]])
    assert not state["past.0.decoder.key"][:, :, 5:].any()


def test_a_cache_on_a_device_is_never_copied(monkeypatch, capfd):
    monkeypatch.setenv("NN_VULKAN_LOG", "1")
    monkeypatch.setenv("NN_VULKAN_DISABLE", "direct")
    g = Decoder(layers=1).build()
    stream = TARGETS["vulkan"].compile(g.model(), streaming=True, context=4096).stream()
    stream(IDS[:, :5])
    for other in (stream.copy(), pickle.loads(pickle.dumps(stream)), stream):
        assert_outputs_match([other(IDS[:, 5:])], [logits_of(g, IDS)[:, 5:]])
    log = capfd.readouterr().err
    assert max(map(int, re.findall(r"nn-mlir: copy (\d+)", log))) < 8192
    assert max(map(int, re.findall(r"elements; (\d+) workgroups", log))) < 4096 * 2 * 8 / 128


@pytest.mark.parametrize(
    ("ids", "message"), [(IDS[:, :3], "full: it has room for 12 tokens"), ([[99]], "out of range")]
)
def test_a_failure_leaves_the_state_intact(decoder, ids, message):
    model, expected = decoder
    stream = model.stream()
    stream(IDS[:, :10])
    with pytest.raises(nn_mlir.Error, match=message):
        stream(ids)
    assert_outputs_match([stream(IDS[:, 10:])], [expected[:, 10:]])


def test_rewind_copy_store_and_reset(decoder):
    model, expected = decoder
    stream = model.stream()
    stream(IDS[:, :6])
    others = [stream.copy(), pickle.loads(pickle.dumps(stream))]
    stream.rewind(2)
    stream(IDS[:, ::-1][:, :9])
    for length in (-1, 12, 1.5):
        with pytest.raises(nn_mlir.Error, match="at most that many"):
            stream.rewind(length)
    stream.rewind(2)
    assert_outputs_match([stream(IDS[:, 2:])], [expected[:, 2:]])
    for other in others:
        assert_outputs_match([other(IDS[:, 6:])], [expected[:, 6:]])
    stream.reset()
    assert_outputs_match([stream(IDS)], [expected])
    stream.state["initial_length"] = np.array(-1)
    with pytest.raises(nn_mlir.Error, match="length must be from 0 to 12"):
        stream(IDS[:, :1])


@pytest.mark.parametrize("encoder", ["plain", "merged"])
@pytest.mark.parametrize("pins", [{}, {"encoded": [1, 5, 6]}])
def test_an_encoder_is_read_once(encoder, pins):
    g = Decoder(encoder=encoder).build()
    options = {"streaming": True, "context": 12, "profile": True, "input_shapes": pins}
    model, encoded = nn_mlir.compile(g.model(), **options), g.feeds["encoded"]
    stream = model.stream()
    chunks = [stream(input_ids=IDS[:, :2], encoded=encoded)]
    with pytest.raises(nn_mlir.Error, match="'encoded' cannot change"):
        stream(input_ids=IDS[:, 2:], encoded=encoded + 1)
    chunks.append(stream(input_ids=IDS[:, 2:4], encoded=encoded))
    stream.state["encoded"][...] = np.nan
    chunks.append(stream(input_ids=IDS[:, 4:]))
    assert_outputs_match([np.concatenate(chunks, 1)], [logits_of(g, IDS)])
    stream.rewind(0)
    actual = stream(input_ids=IDS, encoded=-encoded)
    assert_outputs_match([actual], [logits_of(g, IDS, encoded=-encoded)])


def test_the_workspace_grows_with_the_tokens_and_not_their_square():
    model = nn_mlir.compile(Decoder(window=9).build().model(), streaming=True, context=8192)
    state = model.stream().state
    small, large = (
        model.query(state | {"input_ids": np.zeros((1, n), int)})[1] for n in (1024, 8192)
    )
    assert large <= 8 * small and large < 8192**2 / 8


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--context=8"], "--context needs --streaming"),
        (["--streaming", "--context=0"], "a number of tokens from 1"),
        (["--streaming", "--context=2k"], "not '2k'"),
        (["--streaming", "--last-token"], "need --context"),
        (["--streaming", "--context=8", "--cache=int8"], "f32 or f16"),
        (["--streaming=some"], "or all"),
        (["--streaming"], "an attention cache needs --context"),
        (["--streaming", "--context=8"], "--context needs a cache"),
    ],
)
def test_refusals(tmp_path, flags, message):
    g = GraphBuilder()
    g.output(g.Relu(g.input(g.random(2))))
    onnx.save(g.model(), tmp_path / "m.onnx")
    command = ["nn-compile", *flags, tmp_path / "m.onnx", "-o", tmp_path / "m.so"]
    assert message in run_tool(*command, status=1).stderr
    assert not (tmp_path / "m.so").exists()


def generate_from_c(path, folder, count, ids, *flags):
    flags = ["--streaming", "--context=128", "--last-token", *flags, "-o", folder / "lm.so"]
    run_command(BUILD / "bin" / "nn-compile", path, *flags)
    source, program = language_models.EXAMPLE / "generate.c", folder / "generate"
    run_command("cc", "-Wall", "-Werror", source, f"-I{folder}", folder / "lm.so", "-o", program)
    return list(map(int, run_command(program, count, *ids).split()))


def test_the_manual_generates_from_c(tmp_path):
    g = Decoder().build()
    onnx.save(g.model(), tmp_path / "m.onnx")
    ids = [3, 1, 4, *generate_from_c(tmp_path / "m.onnx", tmp_path, 20, [3, 1, 4])]
    assert logits_of(g, np.int64([ids]))[0, 2:-1].argmax(1).tolist() == ids[3:]


def test_rewinding_from_c(tmp_path):
    onnx.save(Decoder(layers=1).build().model(), tmp_path / "m.onnx")
    run_tool(
        "nn-compile", tmp_path / "m.onnx", "--streaming", "--context=8", "-o", tmp_path / "lm.so"
    )
    (tmp_path / "main.c").write_text("""#include "lm.h"
        int main(void) {
          int64_t length = 5;
          nn_tensor inputs[lm_input_count] = {0};
          for (int i = 0; i < lm_input_count; ++i)
            if (lm_role(i) == NN_ROLE_LENGTH) inputs[i].data = &length;
          return lm_rewind_state(inputs, 6).code != NN_INVALID_ARGUMENT || length != 5 ||
                 lm_rewind_state(inputs, 2).code != NN_OK || length != 2 || lm_role(99);
        }""")
    run_command("cc", tmp_path / "main.c", tmp_path / "lm.so", "-o", tmp_path / "main")
    run_command(tmp_path / "main")


@pytest.mark.full
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", language_models.NAMES)
def test_greedy_tokens_equal_pytorchs(tmp_path, name, dynamo):
    import torch
    import transformers

    hub_name, prompt = language_models.NAMES[name], "The history of the printing press"
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_name)
    model = transformers.AutoModelForCausalLM.from_pretrained(hub_name, dtype=torch.float32)
    start = tokenizer(prompt).input_ids
    ids = list(start)
    with torch.no_grad():
        for _ in range(64):
            ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
    assert start + generate_from_c(language_models.get(name, dynamo), tmp_path, 64, start) == ids
    script = language_models.EXAMPLE / "generate.py"
    printed = run_command(sys.executable, script, hub_name, tmp_path / "lm.so", prompt)
    assert printed == tokenizer.decode(ids[: len(start) + 32], skip_special_tokens=True) + "\n"


@pytest.mark.full
def test_the_manual_transcribes():
    text = run_command(
        sys.executable, language_models.EXAMPLE / "transcribe.py", real_models.SPEECH
    )
    assert "he was not an ill" in text.lower() and "young man" in text
