"""Errors that point at the user's line."""

import sys
from pathlib import Path
from types import FrameType

from .._error import Error

_PACKAGE = str(Path(__file__).parents[1]) + "/"


def user_line() -> tuple[str, int]:
    """The file and line of the innermost call from outside this package."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def error(message: str) -> Error:
    file, line = user_line()
    return Error(f"{file}:{line}: {message}")
