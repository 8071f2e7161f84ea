"""Penstock's own exceptions, and how a stub keeps one of the user's."""

import copy
import traceback


class DataError(OSError):
    """A file or folder cannot be read or decoded. The message is "PATH: CAUSE"."""


class Cancelled(RuntimeError):
    """The work was stopped before it had a result."""


class Abandoned(RuntimeError):
    """A stub's producer went away without setting its value."""


class ProducerTraceback(Exception):
    """Where a stub's exception was first raised."""


def _twin(error: BaseException) -> BaseException:
    try:
        twin = copy.copy(error)
    except Exception:  # its constructor does not take its own args
        twin = type(error).__new__(type(error))
        vars(twin).update(vars(error))
    twin.args = error.args
    return twin


class Failure:
    """An exception without its frames.

    They may hold the stub, and the garbage collector cannot see a cycle that runs through C++. So
    the traceback is kept as text, and each wait raises a copy.
    """

    def __init__(self, error: BaseException) -> None:
        self._error = _twin(error)
        self._trace = "".join(traceback.format_exception(error)) if error.__traceback__ else None

    def exception(self) -> BaseException:
        error = _twin(self._error)
        if self._trace:
            error.__cause__ = ProducerTraceback("\n" + self._trace.rstrip())
        return error


def for_row(error: BaseException, row: str) -> tuple[BaseException, str]:
    """The exception that the loop raises for a user's error, and the reason to log for a skip."""
    cause = traceback.format_exception_only(error)[0].strip().encode(errors="replace").decode()
    if isinstance(error, StopIteration):  # it would pass for the epoch's end
        stop, error = error, RuntimeError("StopIteration was raised for a row")
        error.__cause__ = stop
    error.add_note(f"It was raised for {row}.")
    return error, cause
