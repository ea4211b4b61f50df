"""The exceptions that a user's mistake raises, and how any exception reaches the terminal."""

import sys
from collections.abc import Callable
from traceback import extract_tb, print_exception


class InputError(ValueError):
    """A problem that the user can mend. Its message names the file, the cause and the remedy."""


class SettingError(InputError):
    """A mistake in a bundle's settings. It stops the run, where another `InputError` may fail just one row."""


class WriteError(InputError):
    """A result could not be written. It stops the run, as a full disk is no row's fault."""


class Terminated(KeyboardInterrupt):
    """The process has been asked to end, as by SIGTERM."""


def causes(error: BaseException | None) -> list[BaseException]:
    """An exception and those it was raised from, outermost first. MONAI wraps whatever its components raise."""
    return [] if error is None else [error, *causes(error.__cause__)]


def caused_by(error: BaseException, *kinds: type[BaseException]) -> bool:
    return any(isinstance(cause, kinds) for cause in causes(error))


def is_row_fault(error: BaseException) -> bool:
    """Whether an exception is due to the row in hand. A fault in the code or the settings must not pass for one."""
    return (caused_by(error, InputError) or is_out_of_memory(error)) and not caused_by(error, SettingError)


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV, Qhull and torch report it as errors of their own."""
    foreign = [cause for cause in causes(error) if not isinstance(cause, InputError)]
    phrases = ("insufficient memory", "can't allocate memory", "out of memory")
    return caused_by(error, MemoryError) or any(text in str(cause).lower() for cause in foreign for text in phrases)


def explain(error: BaseException) -> str:
    """The message of the user's mistake behind an exception, or else the name and message of its root."""
    chain = causes(error)
    mistake = next((cause for cause in chain if isinstance(cause, InputError)), None)
    if not mistake and is_out_of_memory(error):
        return "There is not enough memory. Free some, or cut the largest images or tables into parts."
    return str(mistake) if mistake else f"{type(chain[-1]).__name__}: {chain[-1]}"


def exit_status(work: Callable[[], int], *, traceback: bool = False) -> int:
    """Do the work. An error gives one message and status 2, and its traceback only on request."""
    try:
        return work()
    except KeyboardInterrupt as stop:
        print("Interrupted.", file=sys.stderr)
        return 143 if isinstance(stop, Terminated) else 130
    except Exception as error:
        if traceback:
            print_exception(error)
        print(f"Error: {explain(error)}", file=sys.stderr)
        if not traceback and not caused_by(error, InputError, OSError) and not is_out_of_memory(error):
            print(_where(error), file=sys.stderr)
        return 2


def _where(error: BaseException) -> str:
    frames = [frame for cause in causes(error) for frame in extract_tb(cause.__traceback__)]
    return (
        f"That is a fault in the code or a component's settings, not in your files. It arose in {frames[-1].filename}, "
        f"line {frames[-1].lineno}. Add --traceback (--traceback true to MONAI) to see how."
    )
