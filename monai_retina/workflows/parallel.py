"""Spreading work over local processes or an existing Dask cluster."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import cv2
import joblib
import psutil
import torch

from monai_retina.errors import InputError

Result = TypeVar("Result")

_ONE_AT_A_TIME = threading.Lock()
_BYTES_PER_WORKER = 2 * 2**30


def default_jobs(pieces: int) -> int:
    """A process for each core, as far as there are pieces of work and memory for them; one where a GPU is shared."""
    if torch.cuda.is_available():
        return 1
    return max(1, min(pieces, joblib.cpu_count(), psutil.virtual_memory().total // (2 * _BYTES_PER_WORKER)))


def run_each(
    function: Callable[..., Result], calls: Sequence[tuple], *, jobs: int = 1, scheduler: str = ""
) -> Iterator[Result]:
    """Call a function on each tuple of arguments, and yield the results as they come."""
    if scheduler:
        yield from _on_dask(function, calls, scheduler)
    elif jobs == 1:
        yield from (function(*arguments) for arguments in calls)
    else:
        threads = max(1, joblib.cpu_count() // jobs)
        with joblib.parallel_config("loky", initializer=_start_worker, initargs=(os.getpid(), threads)):
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            yield from parallel(joblib.delayed(function)(*arguments) for arguments in calls)


def _start_worker(parent: int, threads: int) -> None:
    def follow_parent() -> None:
        """A worker that outlived a killed study would go on writing into its folder."""
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def _on_dask(function: Callable[..., Result], calls: Sequence[tuple], scheduler: str) -> Iterator[Result]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install this package with its `dask` extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Start one, or leave out --scheduler.") from error
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {scheduler}.")
        futures = [client.submit(_alone, _Call(function, arguments), pure=False) for arguments in calls]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


class _Call:
    """Hides arguments from Dask, which would search tuples for tasks."""

    def __init__(self, function: Callable, arguments: tuple) -> None:
        self.function = function
        self.arguments = arguments


def _alone(call: _Call) -> Any:
    """Torch's random state belongs to the process, so the threads of one worker take turns."""
    with _ONE_AT_A_TIME:
        return call.function(*call.arguments)
