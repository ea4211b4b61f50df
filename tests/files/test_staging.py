"""A command replaces only what it wrote and nobody has changed, all at once or not at all."""

import os
import stat
import sys
from pathlib import Path

import pytest

from monai_retina.errors import InputError
from monai_retina.files.locking import only_run_in
from monai_retina.files.output import write_text
from monai_retina.files.staging import files_under, staged

CLAIMED = ["summary.csv", "scores.csv", "a.csv"]
FIRST = {"summary.csv": "1", "a.csv": "1", "pictures/b.txt": "1"}


def run(out, files, writer="predict", **options):
    with staged(out, writer, CLAIMED, **{"overwrite": True} | options) as staging:
        for name, text in files.items():
            write_text(staging.folder / name, text)


def contents(out):
    return {name: (out / name).read_text() for name in files_under(out) if name != "written.json"}


@pytest.fixture
def out(tmp_path):
    run(tmp_path / "out", FIRST)
    return tmp_path / "out"


def test_a_second_run_leaves_nothing_stale(out, capsys):
    run(out, {"summary.csv": "2"})
    assert sorted(path.name for path in out.iterdir()) == ["summary.csv", "written.json"]
    assert not capsys.readouterr().out


def test_what_a_person_changed_or_added_is_kept_and_named(out, capsys):
    for name in ("a.csv", "scores.csv", "pictures/b.txt", "pictures/notes.txt"):
        write_text(out / name, "mine")
    for _ in range(2):
        run(out, {"summary.csv": "2", "a.csv": "2"})
    mine = dict.fromkeys(["kept/1/a.csv", "scores.csv", "pictures/b.txt", "pictures/notes.txt"], "mine")
    assert contents(out) == {"summary.csv": "2", "a.csv": "2"} | mine
    said = capsys.readouterr().out
    assert all(name in said for name in ("a.csv", "scores.csv", "pictures/b.txt", "pictures/notes.txt"))


def test_results_without_a_record_move_aside_together_each_time(tmp_path):
    for number in "12":
        for name in CLAIMED:
            write_text(tmp_path / name, number)
        (tmp_path / "written.json").unlink(missing_ok=True)
        run(tmp_path, {"summary.csv": "new"})
    assert contents(tmp_path) == {"summary.csv": "new"} | {f"kept/{n}/{name}": n for n in "12" for name in CLAIMED}


def test_another_commands_files_are_not_stale_and_never_deleted(out):
    run(out, {"summary.csv": "2"}, writer="measure")
    assert contents(out) == FIRST | {"summary.csv": "2", "kept/1/summary.csv": "1"}


def test_results_are_replaced_only_when_asked_and_inputs_never(out):
    with pytest.raises(InputError, match=r"summary\.csv already exists.*--overwrite"):
        run(out, {}, overwrite=False)
    with pytest.raises(InputError, match="inputs"):
        run(out / "pictures" / "..", {}, inputs=[out / "a.csv"])
    run(out, {}, inputs=[out / "pictures/b.txt"])
    assert contents(out) == {"pictures/b.txt": "1"}
    with pytest.raises(InputError, match="Could not make the folder"):
        run(out / "pictures/b.txt", {})


@pytest.mark.parametrize("moves", range(9))
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_swap_that_is_cut_short_is_undone(out, monkeypatch, moves, is_killed):
    write_text(out / "a.csv", "mine")
    earlier, replace, made = contents(out), Path.replace, []

    def fail(source, target):
        if not source.name.startswith(".partial"):
            made.append(target)
            if len(made) == moves + 1:
                raise PermissionError(13, "Open in Excel")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail)
    if is_killed:
        monkeypatch.setattr("monai_retina.files.staging.discard", lambda stage: None)
    with pytest.raises(InputError, match="Open in Excel"):
        run(out, {"summary.csv": "2", "a.csv": "2", "c.csv": "2", "d.csv": "2"})
    assert not (is_killed and moves and (out / "summary.csv").exists())
    with only_run_in(out):
        pass
    assert contents(out) == earlier


def test_the_lock_keeps_a_second_run_out_and_passes_on_from_a_dead_one(out, python):
    with only_run_in(out), pytest.raises(InputError, match="Another run"):
        run(out, {})
    script = (
        "import os, sys; from monai_retina.files.staging import staged\n"
        "with staged(sys.argv[1], 'predict', [], overwrite=True): os._exit(9)"
    )
    assert python("-c", script, out).returncode == 9
    assert list(out.glob(".partial*"))
    run(out, FIRST)
    assert not list(out.glob(".*"))


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), staged(tmp_path / "a/b", "predict", [], overwrite=False):
        raise ZeroDivisionError
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX permissions")
def test_files_get_the_ordinary_permissions(tmp_path):
    earlier = os.umask(0o002)
    try:
        run(tmp_path / "out", FIRST)
    finally:
        os.umask(earlier)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o664, 0o775}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"monai_retina_wrote": {"a": 1}}'])
def test_a_damaged_record_is_refused(out, text):
    write_text(out / "written.json", text)
    with pytest.raises(InputError, match="not a readable record"):
        run(out, {})
    assert contents(out) == FIRST
