"""One writer at a time in a result folder, and moves there that happen all together or not at all."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from monai_retina.errors import InputError
from monai_retina.files.output import write_text, writing

_LOCK_NAME = ".partial-lock"
_JOURNAL_NAME = ".moves.json"
_PARTIAL = re.compile(r"\.partial-?\w{8}(\.\w+)?")

Move = tuple[Path, Path]


@contextmanager
def only_run_in(out: Path) -> Iterator[None]:
    """Make and lock a folder. The lock passes on from a dead process, whose unfinished work is undone."""
    made = list(takewhile(lambda folder: not folder.exists(), (out, *out.parents)))
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not make the folder {out}: {error.strerror}. Use another --out.") from error
    lock = FileLock(out / _LOCK_NAME, thread_local=False)
    with writing(out):
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from error
    try:
        clear_partials(out)
        yield
    finally:
        with suppress(OSError):  # Before the release, so that it is never the next holder's file that goes.
            (out / _LOCK_NAME).unlink()
        lock.release()
        for folder in made:
            with suppress(OSError):  # It goes only if the run has left nothing.
                folder.rmdir()


def new_stage(out: Path) -> Path:
    """A hidden folder in `out`. Unlike a temporary one, it and its files inherit the ordinary permissions."""
    stage = out / f".partial-{secrets.token_hex(4)}"
    with writing(out):
        stage.mkdir()
    return stage


def clear_partials(folder: Path) -> None:
    for path in folder.glob(".partial*"):
        if _PARTIAL.fullmatch(path.name):
            discard(path)


def discard(stage: Path) -> None:
    """Remove a stage, having undone any of its moves that were left unfinished."""
    if not stage.is_dir():
        stage.unlink(missing_ok=True)
        return
    journal = stage / _JOURNAL_NAME
    if journal.exists():
        moves = [[Path(os.path.normpath(stage / name)) for name in move] for move in json.loads(journal.read_bytes())]
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                with writing(source):
                    source.parent.mkdir(parents=True, exist_ok=True)
                    target.replace(source)
        journal.unlink()
    shutil.rmtree(stage, ignore_errors=True)


def move_all(stage: Path, moves: Sequence[Move]) -> None:
    """Make these moves, in order, each to a free name. Until the last is made, `discard(stage)` undoes them."""
    out = f"{stage.parent}{os.sep}"
    names = [[f"../{str(path).removeprefix(out)}" for path in move] for move in moves]
    write_text(stage / _JOURNAL_NAME, json.dumps(names))
    for folder in {target.parent for _, target in moves}:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
    for source, target in moves:
        with writing(source if target.name.startswith(".") else target):  # The one that the user knows.
            source.replace(target)
    (stage / _JOURNAL_NAME).unlink()
