"""A seeded generator of PyTorch sequence models, with masks, integers and open extents.

A model is a source, some blocks and a head. Each is made by a function that returns its layers
and a `step(x, batch)`, where `x` is (rows, length, width) and `batch` holds the model's inputs.
"""

import random
from collections import OrderedDict, namedtuple
from dataclasses import dataclass, make_dataclass
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional

VOCABULARY = 11
MAX_LENGTH = 12
FIELDS = ("ids", "features", "keep", "allowed", "lengths")


def embedding(rng, width):
    words, places = nn.Embedding(VOCABULARY, width, padding_idx=0), nn.Embedding(MAX_LENGTH, width)
    where = rng.choice(
        [
            lambda b: places(torch.arange(b.ids.shape[1])),
            lambda b: places.weight[: b.ids.shape[1]],
            lambda b: places((b.keep.long().cumsum(1) - 1).clamp(min=0)),
        ]
    )
    return [words, places], lambda _, b: words(b.ids) + where(b)


def one_hot(rng, width):
    linear = nn.Linear(4, width)
    digit = rng.choice([lambda n: n % 4, lambda n: (n - 7) % 4, lambda n: (n - 5) // 3 + 2])
    return [linear], lambda _, b: linear(functional.one_hot(digit(b.ids).long(), 4).float())


def pixels(rng, width):
    linear = nn.Linear(3, width)
    scale = rng.choice([lambda x: x / 255, lambda x: (x - 127.5) / 128, lambda x: (x // 64) * 0.5])
    return [linear], lambda _, b: linear(scale(b.features))


def encoder_layer(rng, width):
    activation, norm_first = rng.choice(["relu", "gelu"]), rng.random() < 0.5
    layer = nn.TransformerEncoderLayer(
        width, 2, 12, activation=activation, batch_first=True, norm_first=norm_first
    )
    masks = rng.choice(
        [lambda b: {"src_key_padding_mask": ~b.keep}, lambda b: {"src_mask": ~b.allowed}]
    )
    return [layer], lambda x, b: layer(x, **masks(b))


def multihead_attention(rng, width):
    layer = nn.MultiheadAttention(width, rng.choice([1, 2]), batch_first=True)
    need_weights = rng.random() < 0.5

    def step(x, b):
        masks = {"key_padding_mask": ~b.keep, "attn_mask": ~b.allowed}
        return x + layer(x, x, x, need_weights=need_weights, **masks)[0]

    return [layer], step


def fused_attention(rng, width):
    linear = nn.Linear(width, 3 * width)
    options = rng.choice(
        [
            lambda b: {"is_causal": True},
            lambda b: {"attn_mask": b.allowed, "scale": 0.3},
            lambda b: {"attn_mask": b.keep[:, None, None]},
            # A padded position attends to nothing.
            lambda b: {"attn_mask": b.keep[:, None, None] & b.keep[:, None, :, None]},
            lambda b: {"attn_mask": (b.keep[:, None, None].float() - 1) * 1e9},
        ]
    )

    def step(x, b):
        rows, length, _ = x.shape
        heads = linear(x).view(rows, length, 3, 2, width // 2).permute(2, 0, 3, 1, 4)
        y = functional.scaled_dot_product_attention(*heads.unbind(), **options(b))
        return x + y.transpose(1, 2).reshape(rows, length, width)

    return [linear], step


def spelled_out_attention(rng, width):
    linear = nn.Linear(width, width)
    lowest = rng.choice([float("-inf"), -1e9, torch.finfo(torch.float32).min])

    def step(x, b):
        causal = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril()
        scores = (linear(x) @ x.transpose(1, 2)).masked_fill(~(causal & b.keep[:, None]), lowest)
        return scores.softmax(-1) @ x

    return [linear], step


def recurrent(rng, width):
    both_ways = rng.random() < 0.5
    kind = rng.choice([nn.LSTM, nn.GRU])
    layer = kind(width, width // (1 + both_ways), batch_first=True, bidirectional=both_ways)
    return [layer], lambda x, b: layer(x * b.keep[..., None])[0]


def convolution(rng, width):
    size, dilation = rng.choice([1, 2, 3]), rng.choice([1, 2])
    layer = nn.Conv1d(width, width, size, dilation=dilation, groups=rng.choice([1, 2, width]))
    after = rng.choice([nn.BatchNorm1d(width), nn.MaxPool1d(3, 1, 1), nn.AvgPool1d(3, 1, 1)])
    padding = (size - 1) * dilation, 0
    return [layer, after], lambda x, _: after(
        layer(functional.pad(x.transpose(1, 2), padding))
    ).transpose(1, 2)


def feed_forward(rng, width):
    activation = rng.choice([nn.ReLU(inplace=True), nn.GELU(), nn.SiLU(), nn.Tanh(), nn.ELU()])
    layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), activation, nn.Dropout())
    return [layers], lambda x, _: x + layers(x)


def shift(rng, width):
    return [], rng.choice(
        [
            lambda x, b: x - torch.cat([torch.zeros_like(x[:, :1]), x[:, :-1]], 1),
            lambda x, b: x + x.flip(1),
            lambda x, b: x.cumsum(1) / torch.arange(1, x.shape[1] + 1)[:, None],
            lambda x, b: torch.where(b.ids[..., None] % 2 == 1, x, x.roll(1, 2)),
            lambda x, b: x * (torch.arange(x.shape[1]) < b.lengths[:, None])[..., None],
        ]
    )


def head(rng, width):
    def last(x, b):
        return x.gather(1, (b.lengths - 1)[:, None, None].expand(-1, 1, width))

    return [], rng.choice(
        [
            last,
            lambda x, b: x[torch.arange(x.shape[0]), b.lengths - 1],
            lambda x, b: (x * b.keep[..., None]).sum(1) / b.lengths[:, None],
            lambda x, b: x.masked_fill(~b.keep[..., None], float("-inf")).amax(1),
            lambda x, b: (x[:, -1].log_softmax(-1), b.keep.sum(1)),
            lambda x, b: {"first": x[:, 0], "all": x.flatten(0, 1), "known": b.ids > 0},
        ]
    )


SOURCES = [embedding, embedding, one_hot, pixels]
BLOCKS = [
    encoder_layer,
    multihead_attention,
    fused_attention,
    spelled_out_attention,
    recurrent,
    convolution,
    feed_forward,
    shift,
]
# How the inputs are packed into the one argument of `forward`.
PACKINGS = [
    namedtuple("Batch", FIELDS),
    make_dataclass("Batch", FIELDS),
    SimpleNamespace,
    OrderedDict,
    dict,
]


class Model(nn.Module):
    def __init__(self, parts):
        super().__init__()
        self.layers = nn.ModuleList(layer for layers, _ in parts for layer in layers)
        self.steps = [step for _, step in parts]

    def forward(self, batch):
        batch, x = SimpleNamespace(**batch) if isinstance(batch, dict) else batch, None
        for step in self.steps:
            x = step(x, batch)
        return x


@dataclass
class Case:
    description: str
    module: nn.Module
    #: Keywords for nn_mlir.compile.
    options: dict
    #: Each is the argument of `forward`, and its tensors by their names as inputs.
    calls: list


def draw_inputs(rows, length, index_type):
    lengths = torch.randint(1, length + 1, [rows])
    keep = torch.arange(length) < lengths[:, None]
    allowed = torch.rand(length, length) < 0.6
    allowed[:, 0] = True
    return {
        "ids": (torch.randint(1, VOCABULARY, [rows, length]) * keep).to(index_type),
        "features": torch.randint(256, [rows, length, 3], dtype=torch.uint8),
        "keep": keep,
        "allowed": allowed,
        "lengths": lengths,
    }


def generate(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    makers = [rng.choice(SOURCES), *rng.choices(BLOCKS, k=rng.randint(1, 3)), head]
    width = rng.choice([4, 6, 20])
    module = Model([make(rng, width) for make in makers]).eval()
    pack, index_type = rng.choice(PACKINGS), rng.choice([torch.int32, torch.int64])
    exporter = rng.choice(["dynamo", "dynamo", "torchscript"])

    # The tracer does not see the branches on 1 within PyTorch's own functions.
    fewest = 2 if exporter == "torchscript" else 1
    example = {"rows": rng.randint(fewest, 4), "length": rng.randint(2, 7)}
    is_open = {"rows": rng.random() < 0.85, "length": rng.random() < 0.75}
    labels = dict.fromkeys(FIELDS, ("rows", "length"))
    labels |= {"allowed": ("length", "length"), "lengths": ("rows",)}
    axes = {
        f"batch_{field}": {axis: label for axis, label in enumerate(names) if is_open[label]}
        for field, names in labels.items()
    }
    options = {
        "example_inputs": (pack(**draw_inputs(*example.values(), index_type)),),
        "dynamic_axes": {name: named for name, named in axes.items() if named},
        "exporter": exporter,
    }

    calls = []
    for rows, length in [example.values(), (1, 1), (1, 9), (5, 1), (2, 2), (3, MAX_LENGTH)]:
        wanted = {"rows": rows, "length": length}
        extents = [wanted[label] if is_open[label] else example[label] for label in example]
        inputs = draw_inputs(*extents, index_type)
        calls.append((pack(**inputs), {f"batch_{name}": x for name, x in inputs.items()}))
    description = f"{[make.__name__ for make in makers]} by {exporter} at {example}, {is_open}"
    return Case(description, module, options, calls)
