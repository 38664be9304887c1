"""Compiles the digit classifier that train.py made, and runs it on digits it has never seen."""

import tempfile
import time
import timeit
from pathlib import Path

import nn_mlir
import numpy as np

HERE = Path(__file__).parent

table = np.loadtxt(HERE / "held_out.csv", dtype=np.float32, delimiter=",")
labels, images = table[:, 0], table[:, 1:].reshape(-1, 8, 8).copy()

start = time.perf_counter()
model = nn_mlir.compile(HERE / "digits.onnx")
print(f"Compiled digits.onnx, an LSTM, in {time.perf_counter() - start:.2f} s:\n{model}\n")

probabilities = model(images)
predicted = probabilities.argmax(axis=1)
shown = range(4)
for row in range(8):
    pixels = ("".join(2 * " .:+#"[int(value) // 4] for value in images[i, row]) for i in shown)
    print("   ".join(pixels).rstrip())
print("   ".join(f"{predicted[i]} ({probabilities[i].max():.1%})".center(16) for i in shown))

one = {"images": images[:1]}
seconds = min(timeit.repeat(lambda: model.run(one), number=1000, repeat=20)) / 1000
with tempfile.TemporaryDirectory() as folder:
    model.save(library := Path(folder, "digits.so"))
    kilobytes = library.stat().st_size / 1000
print(f"\naccuracy       {np.mean(predicted == labels):.1%} of {len(labels)} held-out digits")
print(f"time per call  {seconds * 1e6:.1f} microseconds for one digit, from Python")
print(f"library        {kilobytes:.0f} KB, weights included; needs only libc and libm")
