"""A result folder's record of what we wrote there, by which our files are told from a person's."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from monai_retina.errors import InputError
from monai_retina.files.output import write_text

LEDGER_NAME = "written.json"
DRAFTS_FOLDER = "drafts"
"""Holds a copy of each label as the model made it."""


class Entry(NamedTuple):
    """The command that wrote a file, and the SHA-256 of what it wrote."""

    writer: str
    sha256: str


Ledger = dict[str, Entry]
"""By the file's path within the folder, with `/`."""


def file_hash(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        with path.open("rb", buffering=0) as file:
            digest = hashlib.sha256()
            while block := file.read(2**16):
                digest.update(block)
            return digest.hexdigest()
    except OSError:
        return ""


def read_ledger(folder: Path) -> Ledger:
    """Empty where there is none. A damaged one is refused, as the model's drafts would pass for a person's labels."""
    path = folder / LEDGER_NAME
    try:
        stored = json.loads(path.read_bytes())
        return {name: Entry(*entry) for name, entry in stored["monai_retina_wrote"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a readable record of what monai-retina wrote there. Restore it from a copy of the folder, "
            "or remove it: the folder's files then count as yours."
        ) from error


def write_ledger(path: Path, ledger: Ledger) -> None:
    write_text(path, json.dumps({"monai_retina_wrote": dict(sorted(ledger.items()))}) + "\n")


def draft_name(name: str) -> str:
    return f"{DRAFTS_FOLDER}/{name}"
