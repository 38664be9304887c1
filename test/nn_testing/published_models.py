"""Published architectures outside the suite, at their usual sizes.

Those from torchvision have seeded weights, and the others are pretrained.
"""

from functools import partial

import numpy as np

from . import real_models as real


def _vision(name, size=224, **arguments):
    return partial(real.torchvision_model, name=name, size=size, **arguments)


def _pretrained(name, **shapes):
    def write(path):
        rng = np.random.default_rng(0)
        inputs = {key: rng.standard_normal(shape, np.float32) for key, shape in shapes.items()}
        inputs = inputs or real.tokens(1, 128)
        return real.transformers_model(path, "AutoModel", name, inputs, dynamo=False)

    return write


def _video(path):
    import torch
    import torchvision

    torch.manual_seed(0)
    clip = np.random.default_rng(0).standard_normal((1, 3, 8, 112, 112), np.float32)
    return real.export(torchvision.models.video.r3d_18(), path, {"x": clip}, dynamo=False)


#: Profiles of these guide the work on speed.
PROFILED = {
    "densenet121": _vision("densenet121"),
    "efficientnet_b0": _vision("efficientnet_b0"),
    "squeezenet": _vision("squeezenet1_1"),
    "resnext50": _vision("resnext50_32x4d"),
    "convnext_tiny": _vision("convnext_tiny"),
    "deeplabv3": _vision("deeplabv3_mobilenet_v3_large", 320, weights_backbone=None),
    "wav2vec2": _pretrained("facebook/wav2vec2-base-960h", input_values=(1, 32000)),
}

#: These are only timed, to show whether that work carries over.
HELD_OUT = {
    "googlenet": _vision("googlenet", aux_logits=False, init_weights=True),
    "regnet_y_800mf": _vision("regnet_y_800mf"),
    "mnasnet": _vision("mnasnet1_0"),
    "detr": _pretrained("facebook/detr-resnet-50", pixel_values=(1, 3, 320, 320)),
    "r3d_18": _video,
    "vit_base": _pretrained("google/vit-base-patch16-224", pixel_values=(1, 3, 224, 224)),
    "mpnet": _pretrained("sentence-transformers/all-mpnet-base-v2"),
}
