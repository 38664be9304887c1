"""The front end for a module of another project's MLIR bindings."""

from pathlib import Path
from typing import Any

from ._sources import Source


def to_source(model: Any, scratch: Path) -> Source:
    # Text, since that project's bytecode may be of a later version.
    return Source("mlir", str(model))
