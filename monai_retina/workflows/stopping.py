"""Making every early end of a run pass through its clean-up, and none look like success."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from monai_retina.errors import SettingError, Terminated


@contextmanager
def stoppable() -> Iterator[None]:
    """Within the block SIGTERM raises, as Ctrl-C does, and a component's `sys.exit` is an error."""

    def terminate(*_: object) -> NoReturn:
        raise Terminated

    may_listen = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGTERM, terminate) if may_listen else None
    try:
        yield
    except SystemExit as stop:
        raise SettingError(f"A component called sys.exit({stop.code!r}) before the run was done.") from stop
    finally:
        if earlier is not None:
            signal.signal(signal.SIGTERM, earlier)
