"""export.py NAME OUT.onnx: writes a language model of the Hugging Face hub, with its cache."""

import sys

import torch
import transformers


class Step(torch.nn.Module):
    """Takes and returns the cache as plain tensors."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        ids: torch.Tensor,
        mask: torch.Tensor,
        positions: torch.Tensor,
        past: list[torch.Tensor],
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export(name: str, path: str, dynamo: bool = True) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    ids = torch.ones(2, 3, dtype=torch.long)
    with torch.no_grad():
        layers = model(torch.ones(2, 5, dtype=torch.long)).past_key_values.layers
    past = [x for layer in layers for x in (layer.keys, layer.values)]
    caches = [f"{layer}.{kind}" for layer in range(len(layers)) for kind in ("key", "value")]
    names = ["input_ids", "attention_mask", "position_ids", *(f"past.{c}" for c in caches)]
    axes = [{0: "batch", 1: extent} for extent in ("length", "total", "length")]
    past_axes = [{0: "batch", 2: "past"} for _ in past]
    torch.onnx.export(
        Step(model).eval(),
        (ids, torch.ones(2, 8, dtype=torch.long), torch.arange(5, 8).repeat(2, 1), past),
        path,
        input_names=names,
        output_names=["logits", *(f"present.{c}" for c in caches)],
        dynamo=dynamo,
        dynamic_shapes=[*axes, past_axes] if dynamo else None,
        dynamic_axes=None if dynamo else dict(zip(names, axes + past_axes, strict=True)),
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    export(*sys.argv[1:3])
