"""A line on the terminal that says what a long compile is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CLEAR, _QUIET_SECONDS = "\r\033[K", 1


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that takes the name of the present stage."""
    start, shown = time.monotonic(), ""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()

    def report(stage: str) -> None:
        nonlocal shown
        if is_terminal and stage != shown and time.monotonic() - start > _QUIET_SECONDS:
            shown = stage
            print(f"{_CLEAR}nn-mlir: {stage}...", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if shown:
            print(_CLEAR, end="", file=sys.stderr, flush=True)
