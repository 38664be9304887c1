"""Spreads a batch job over Dask workers. They need nn_mlir, but not LLVM or the model's file."""

from pathlib import Path

import nn_mlir
import numpy as np
from dask.distributed import Client

HERE = Path(__file__).parent


def classify(images, model):
    return model(images).argmax(axis=1)


if __name__ == "__main__":
    table = np.loadtxt(HERE / "held_out.csv", dtype=np.float32, delimiter=",")
    labels, images = table[:, 0], table[:, 1:].reshape(-1, 8, 8)

    # On a cluster of mixed machines, name the target that the oldest of them runs.
    model = nn_mlir.compile(HERE / "digits.onnx", target="native")
    # For a real cluster: Client("tcp://scheduler:8786").
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None) as client:
        shared = client.scatter(model, broadcast=True)
        parts = client.map(classify, np.array_split(images, 8), model=shared)
        predicted = np.concatenate(client.gather(parts))
    print(f"{np.sum(predicted == labels)} of {len(labels)} right")
