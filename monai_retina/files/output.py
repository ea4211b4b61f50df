"""Writing results so that each file appears whole or not at all, and nothing is replaced unasked."""

import json
import math
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from monai_retina.errors import InputError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffix, which takes the name `path` once the block has succeeded."""
    path = Path(path)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"Could not write {path}: {error.strerror or error}. "
            "Check that the disk has room, that you may write there, and that no other program has the file open."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, obj: object) -> None:
    """Write standard JSON: arrays become lists, paths become text, and NaN becomes null."""
    write_text(path, json.dumps(_plain(obj), indent=2) + "\n")


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def claim_output(out: Path, names: Iterable[str], *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Make the folder `out`, having checked that writing `names` there destroys nothing unasked.

    An input is never replaced, even with `overwrite`.
    """
    out = Path(out)
    taken = [out / name for name in names if _identity(out / name)]
    protected = {_identity(Path(path)) for path in set(inputs)} if taken else set()
    protected |= {folder for path in protected if path for folder in path.parents}
    for path in taken:
        if _identity(path) in protected:
            raise InputError(
                f"{path} is or holds one of this run's inputs, and a result would replace it. Use another --out."
            )
    if taken and not overwrite:
        others = f" (and {len(taken) - 1} more of this run's files)" if len(taken) > 1 else ""
        raise InputError(f"{taken[0]} already exists{others}. Use another --out, or add --overwrite.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not make the folder {out}: {error.strerror}. Use another --out.") from error


def _identity(path: Path) -> Path | None:
    """The one name of an existing file, however it was spelt or linked to."""
    try:
        return path.resolve(strict=True)
    except OSError:
        return None
