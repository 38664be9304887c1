"""The package's one exception."""


class Error(Exception):
    """A model could not be compiled, loaded or run."""

    __module__ = "nn_mlir"
