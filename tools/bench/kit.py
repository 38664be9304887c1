"""A folder that times compiled rows on a machine with neither LLVM nor Python."""

import shlex
import shutil
from pathlib import Path

from nn_testing.tools import BUILD, input_flags

from .rows import Row

_SCRIPT = """#!/bin/sh
# Times each model here, then each of its kernels. Arguments go to nn-run.
set -e
cd "$(dirname "$0")"
for row in */time; do
  echo "== ${row%/time}"
  sh "$row" --benchmark "$@"
  sh "$row" --profile "$@"
done
"""


def add(kit: Path, row: Row, artifact: Path) -> None:
    folder = kit / row.name
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(BUILD / "bin" / "nn-run", kit)
    shutil.copy(artifact, folder)
    flags = [flag.replace(f"={kit}/", "=") for flag in input_flags(row.inputs, folder)]
    command = shlex.join(["./nn-run", f"{row.name}/{artifact.name}", *flags])
    (folder / "time").write_text(f'{command} "$@"\n')
    (kit / "run").write_text(_SCRIPT)
    (kit / "run").chmod(0o755)
