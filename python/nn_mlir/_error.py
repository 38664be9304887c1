"""The package's one exception, and what makes every failure an instance of it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Error(Exception):
    """A model could not be built, compiled, loaded or run.

    Where Python has a class for the cause, such as `TypeError`, the error is one of those too.
    """

    __module__ = "nn_mlir"


@functools.cache
def _error_that_is_also(kind: type[Exception]) -> type[Error]:
    members = {
        "__module__": "nn_mlir",
        "__str__": Exception.__str__,
        # Pickle cannot find this class by its name.
        "__reduce__": lambda self: (as_error, (self._original, str(self))),
    }
    return type("Error", (Error,) if kind is Exception else (kind, Error), members)


def as_error(original: Exception, message: str | None = None) -> Error:
    """An `Error` that handlers of the class of `original` also catch."""
    if isinstance(original, Error):
        return original
    kind: Any = type(original)
    # Constructors differ in their arguments, so none is called.
    error: Any = kind.__new__(_error_that_is_also(kind))
    error.args = (message or str(original) or kind.__name__,)
    vars(error).update(vars(original), _original=original)
    # OSError and ImportError keep these outside their dictionaries.
    for field in ("errno", "strerror", "filename", "name"):
        if (value := getattr(original, field, None)) is not None:
            with suppress(AttributeError):
                setattr(error, field, value)
    result: Error = error
    return result


@contextmanager
def explained(rule: str) -> Iterator[None]:
    """Turns a failure within it into an `Error` that states `rule`."""
    try:
        yield
    except Error:
        raise
    except Exception as cause:
        raise as_error(cause, f"{rule} ({cause})") from None


def guarded(function: Callable[_P, _T], name: str | None = None) -> Callable[_P, _T]:
    """Makes every failure of a public function an `Error`."""
    name = name or function.__qualname__

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return function(*args, **kwargs)
        except Error:
            raise
        except Exception as cause:
            text = str(cause) or type(cause).__name__
            raise as_error(cause, text if f"{name}(" in text else f"{name}: {text}") from cause

    return call


def guard_methods(cls: type[_T]) -> type[_T]:
    """Guards the public methods and the operators that `cls` defines."""
    for name, member in list(vars(cls).items()):
        is_public = not name.startswith("_") or name.endswith("__")
        # A call goes straight on to `run`, and is too short to pay for two guards.
        if inspect.isfunction(member) and is_public and name != "__call__":
            setattr(cls, name, guarded(member, f"{cls.__name__}.{name}"))
    return cls


def guard_exports(module: ModuleType) -> None:
    """Guards the functions and classes that `module` lists in `__all__`."""
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.isclass(member):
            guard_methods(member)
        else:
            function = guarded(member, name)
            # Pickle finds a function by these.
            function.__module__, function.__qualname__ = module.__name__, name
            setattr(module, name, function)
