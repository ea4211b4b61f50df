"""How every command writes a folder: it stages its results, then swaps them in, and destroys only its own."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath

from monai_retina.errors import InputError
from monai_retina.files.ledger import LEDGER_NAME, Entry, Ledger, file_hash, read_ledger, write_ledger
from monai_retina.files.locking import discard, move_all, new_stage, only_run_in

KEPT_FOLDER = "kept"
CHECKPOINTS_FOLDER = "checkpoints"
_NOT_NAMED = (LEDGER_NAME, KEPT_FOLDER, CHECKPOINTS_FOLDER, "__pycache__")
_MOST_NAMED = 10
_LEADS_OUT = re.compile(r"^[/\\]|:|(^|[/\\])\.\.([/\\]|$)")


class Staging:
    """Files written into `folder` take their places in `out` at `commit`. The caller holds the lock on `out`.

    A name is a path within `out`, with `/`. What this `writer` wrote earlier, and nobody has changed, is replaced or
    removed. Any other file stays where it is or, if a result needs its name, moves to `kept/`.

    Attributes:
        ledger: What had been written in `out` before.
        is_swapped: Whether the results are in place.
    """

    def __init__(self, out: Path, writer: str) -> None:
        self.out = Path(out).absolute()
        self.writer = writer
        self.ledger = read_ledger(self.out)
        self.folder = new_stage(self.out)
        self.is_swapped = False
        self._claimed: list[str] = []
        self._inputs: set[Path] = set()
        self._left: set[str] = set()
        self._added: dict[str, Path] = {}

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *_: object) -> None:
        discard(self.folder)

    @property
    def has_written(self) -> bool:
        """Whether the folder has a record of this writer."""
        return any(entry.writer == self.writer for entry in self.ledger.values())

    def claim(self, names: Iterable[str], *, overwrite: bool, inputs: Iterable[Path] = ()) -> list[str]:
        """Check that results may take these names of files or folders, and return those that are taken now.

        The first name's file goes out first and comes in last, so a folder that is half swapped lacks it.
        An input is never replaced, even with `overwrite`.
        """
        names = [Path(name).as_posix() for name in names]
        self._claimed += names
        taken = [name for name in names if os.path.lexists(self.out / name)]
        if taken or self.ledger:
            self._inputs |= {path.resolve() for path in set(map(Path, inputs))}
        protected = self._inputs | {folder for path in self._inputs for folder in path.parents}
        for path in (self.out / name for name in taken):
            if path.resolve() in protected:
                raise InputError(
                    f"{path} is or holds one of this run's inputs, and a result would replace it. Use another --out."
                )
        if taken and not overwrite:
            others = f" (and {len(taken) - 1} more of this run's files)" if len(taken) > 1 else ""
            first = os.path.normpath(self.out / taken[0])
            raise InputError(f"{first} already exists{others}. Use another --out, or add --overwrite.")
        return taken

    def leave(self, names: Iterable[str]) -> None:
        """Let these files stay as they are, whatever has been staged under their names."""
        self._left.update(names)

    def add(self, name: str, source: Path) -> None:
        """Count a file or folder that was made elsewhere within `out`, or in its place, among the results."""
        if source.is_dir():
            self._added |= {f"{name}/{inner}": source / inner for inner in files_under(source)}
        else:
            self._added[name] = source

    def commit(self) -> None:
        """Swap the results in for this writer's earlier ones, and say what was kept."""
        new = self._results()
        own = {name for name, entry in self.ledger.items() if entry.writer == self.writer}
        # Another folder's name may stand in a copied record, so only a result reaches outside this one.
        stale = {name for name in own - new.keys() - self._left if _is_within(name)}
        stale = {name for name in stale if not self._inputs or (self.out / name).resolve() not in self._inputs}
        displaced = self._in_the_way(new)
        if not own and not self.ledger.keys() >= set(displaced):  # Results of which there is no record go together.
            displaced += [name for name in self._claimed_files() if name not in new and name not in self.ledger]
        removed = [name for name in {*displaced, *stale} if name in own and self.is_unchanged(name)]
        ledger = dict(self.ledger)
        for name in (*removed, *(name for name in stale if not os.path.lexists(self.out / name))):
            del ledger[name]
        self._swap(new, dict.fromkeys(new, self.writer), removed, displaced, ledger)
        if (removed or displaced) and (others := sorted(self._others(ledger, stale))):
            print(f"Left as they are, being yours or changed by you: {listing(others)}.")

    def amend(self, own: Collection[str], obsolete: Iterable[str] = ()) -> None:
        """Swap in only what is staged, for any unchanged file of ours. The names in `own` become this writer's."""
        new = self._results()
        displaced = self._in_the_way({name: self.folder / name for name in (*new, *obsolete)})
        removed = [name for name in displaced if self.is_unchanged(name)]
        writers = {
            name: self.ledger[name].writer if name in self.ledger and name not in own else self.writer for name in new
        }
        self._swap(new, writers, removed, displaced, dict(self.ledger))

    def _results(self) -> dict[str, Path]:
        added = set(self._added.values())
        staged = {name: self.folder / name for name in files_under(self.folder)}
        staged = {name: path for name, path in staged.items() if not added or path not in added} | self._added
        return {name: path for name, path in staged.items() if name not in self._left}

    def _in_the_way(self, new: dict[str, Path]) -> list[str]:
        return [name for name in new if os.path.lexists(self.out / name) and new[name] != self.out / name]

    def is_unchanged(self, name: str) -> bool:
        """Whether a file in `out` is just as we wrote it."""
        return name in self.ledger and file_hash(self.out / name) == self.ledger[name].sha256

    def _claimed_files(self) -> Iterator[str]:
        for name in self._claimed:
            path = self.out / name
            names = [f"{name}/{inner}" for inner in files_under(path)] if path.is_dir() else [name]
            yield from (name for name in names if name not in self._left and (self.out / name).exists())

    def _swap(
        self, new: dict[str, Path], writers: dict[str, str], removed: list[str], displaced: list[str], ledger: Ledger
    ) -> None:
        """Delete the `removed`, move the rest of the `displaced` aside, bring in the `new`, and update `ledger`."""
        aside = sorted(set(displaced) - set(removed))
        kept = self._free_place(aside)
        for name in displaced:
            ledger.pop(name, None)
        ledger |= {name: Entry(writers[name], file_hash(path)) for name, path in new.items()}
        write_ledger(self.folder / LEDGER_NAME, ledger)

        def is_first(name: str) -> bool:
            return name.partition("/")[0] in self._claimed[:1]

        old = [*removed, LEDGER_NAME] if (self.out / LEDGER_NAME).exists() else removed
        targets = {name: self.folder / f".old{number}" for number, name in enumerate(old)}
        targets |= {name: kept / name.removeprefix("../") for name in aside}
        moves = [(self.out / name, targets[name]) for name in sorted(targets, key=is_first, reverse=True)]
        moves.append((self.folder / LEDGER_NAME, self.out / LEDGER_NAME))
        moves += [(new[name], self.out / name) for name in sorted(new, key=is_first) if new[name] != self.out / name]
        move_all(self.folder, moves)
        self.is_swapped = True
        for folder in sorted(_folders_of(targets) - {"."}, reverse=True):
            with suppress(OSError):
                (self.out / folder).rmdir()
        if aside:
            print(f"Moved to {kept}, being yours, changed or another command's: {listing(aside)}.")

    def _free_place(self, names: list[str]) -> Path:
        places = (self.out / KEPT_FOLDER / str(number) for number in count(1))
        return next(at for at in places if not any(os.path.lexists(at / name.removeprefix("../")) for name in names))

    def _others(self, ledger: Ledger, stale: set[str]) -> Iterator[str]:
        """What lies among the results and is none of them. A folder with nothing of ours is named as a whole."""
        ours = _folders_of(ledger)
        for folder in (folder for folder in ours if (self.out / folder).is_dir()):
            for path in (self.out / folder).iterdir():
                name = f"{folder}/{path.name}".removeprefix("./")
                if name in ours or name in self._left or (name in ledger and name not in stale):
                    continue
                if path.name[0] != "." and path.name not in _NOT_NAMED and not (path / LEDGER_NAME).exists():
                    yield name


@contextmanager
def staged(
    out: Path, writer: str, names: Iterable[str], *, overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[Staging]:
    """Lock `out` and claim `names` there. The results are committed if the block succeeds, and else discarded."""
    with only_run_in(Path(out).absolute()), Staging(out, writer) as staging:
        staging.claim(names, overwrite=overwrite, inputs=inputs)
        yield staging
        if not staging.is_swapped:
            staging.commit()


def files_under(folder: Path) -> list[str]:
    """The name of every file in and below a folder."""
    names = []
    for parent, _, files in os.walk(folder):
        start = Path(parent).relative_to(folder).as_posix()
        names += files if start == "." else [f"{start}/{file}" for file in files]
    return names


def copy_files(source: Path, target: Path, names: Iterable[str]) -> None:
    """Copy contents alone, so that the copies have the permissions of their new place."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def _is_within(name: str) -> bool:
    return not _LEADS_OUT.search(name)


def _folders_of(names: Iterable[str]) -> set[str]:
    """Every folder on the way to these files, from "." down."""
    parents = [PurePosixPath(parent) for parent in {name.rpartition("/")[0] for name in names if _is_within(name)}]
    return {str(folder) for parent in parents for folder in (parent, *parent.parents)}


def listing(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
