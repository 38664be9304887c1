"""A folder that checks and times the GPU's kernels on a machine with neither LLVM nor Python."""

import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

import nn_mlir
import numpy as np
from nn_testing.onnx_graphs import run_onnxruntime
from nn_testing.tools import BUILD, input_flags

from .rows import Row

_SCRIPT = r"""#!/bin/sh
# Checks each model against its stored results and times it, with ever fewer of the device's
# features. It prints a line for each set of variants that ran. Arguments go to nn-run.
cd "$(dirname "$0")" || exit 1
status=0
for row in */command; do
  row=${row%/command} last=
  for disabled in none matrices matrices,subgroups matrices,subgroups,large,direct \
    matrices,subgroups,large,direct,types matrices,subgroups,large,direct,types,bindings; do
    export NN_VULKAN_DISABLE="${disabled#none}"
    if ! log=$(NN_VULKAN_LOG=1 sh "$row/command" "$@" 2>&1); then
      echo "$row, without $disabled: FAILED: $(echo "$log" | tail -n 1)"
      status=1
      continue
    fi
    variants=$(echo "$log" | sed -n 's/^nn-mlir: dispatch [^ ]* \([^;]*\);.*/\1/p' |
      sort -u | paste -sd, -)
    [ "$variants" != "$last" ] || continue
    echo "$row, without $disabled: right; $variants"
    sh "$row/command" --benchmark "$@" || status=1
    [ -n "$last" ] || sh "$row/command" --profile "$@" >"$row/profile.txt" || status=1
    last=$variants
  done
done
exit $status
"""


def _add(kit: Path, row: Row) -> None:
    folder = kit / row.name
    folder.mkdir(parents=True, exist_ok=True)
    nn_mlir.compile(row.path, target="vulkan", **row.options).save(folder / "model.so")
    for position, output in enumerate(run_onnxruntime(row.as_onnx, row.inputs)):
        np.save(folder / f"{position}.npy", output)
    flags = [flag.replace(f"={kit}/", "=") for flag in input_flags(row.inputs, folder)]
    flags += [f"--expect={row.name}", f"--tolerance={row.tolerance}"]
    command = shlex.join(["./nn-run", f"{row.name}/model.so", *flags])
    (folder / "command").write_text(f'{command} "$@"\n')


def write(kit: Path, rows: Iterable[Row]) -> None:
    for row in rows:
        _add(kit, row)
    shutil.copy(BUILD / "bin" / "nn-run", kit)
    (kit / "run").write_text(_SCRIPT)
    (kit / "run").chmod(0o755)
