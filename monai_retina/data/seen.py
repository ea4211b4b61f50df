"""Which images a bundle has learned from, known by hashes of their pixels."""

import json
from collections.abc import Mapping
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.images import image_hash
from monai_retina.reports.wording import count

SEEN_FILE = Path("models") / "seen_images.json"


def acquisition_hashes(acquisition: Acquisition) -> set[str]:
    """Flat images are left out: a blank partner is nobody's image."""
    return {image_hash(image) for image in acquisition.images.values() if image.min() < image.max()}


def seen_hashes(root: Path) -> set[str]:
    path = root / SEEN_FILE
    return set(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else set()


def guard_seen(root: Path, hashes: Mapping[str, set[str]], *, allow: bool) -> list[str]:
    """Refuse to score a bundle on rows, given by id, that it learned from. Where that is allowed, give a note."""
    learned = seen_hashes(root)
    seen = [row_id for row_id, own in hashes.items() if own & learned]
    if not seen:
        return []
    message = (
        f"The bundle {root.name} learned from {count(len(seen), 'row')} of this manifest (first: {seen[0]}), "
        "so its scores on them are too high."
    )
    if not allow:
        raise InputError(f"{message} Use other images, or pass --allow-seen (--allow_seen true to MONAI).")
    return [message]
