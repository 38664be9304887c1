"""The front end for a `Graph`."""

from pathlib import Path

from .._sources import Source
from ._graph import Graph


def to_source(graph: Graph, scratch: Path) -> Source:
    return Source("mlir", graph.to_bytecode())
