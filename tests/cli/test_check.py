import numpy as np
import pytest

from monai_retina.cli import check
from monai_retina.files.images import write_image


@pytest.fixture
def run_check(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for name, shape in {"a.png": (20, 30), "b.png": (20, 30), "tall.png": (30, 20)}.items():
        write_image(tmp_path / name, rng.integers(1, 256, shape, dtype=np.uint8))
    write_image(tmp_path / "mask.png", np.zeros((20, 30), bool))
    (tmp_path / "in.csv").write_bytes(b"x,y\n25,5\n")
    (tmp_path / "out.csv").write_bytes(b"x,y\n5,25\n")

    def run(text):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        before = set(tmp_path.iterdir())
        status = check.run(tmp_path / "m.csv")
        assert set(tmp_path.iterdir()) == before
        return status, capsys.readouterr().out.splitlines()

    return run


def test_a_sound_manifest(run_check):
    assert run_check("confocal,split,label,um_per_px\na.png,b.png,in.csv,0.5\n") == (0, ["Checked 1 row: no problems."])


def test_every_problem_is_listed_at_once(run_check):
    status, lines = run_check(
        "id,confocal,split,ir,af,label,um_per_px,eye,landmarks\n"
        "fine,a.png,,,,in.csv,0.5\n"
        "many,a.png,tall.png,,,out.csv,0.0005,both\n"
        "gone,,,gone.png,,a.png,11\n"
        "FINE,,,a.png,b.png,mask.png,110,,in.csv\n"
    )
    expected = [
        *(("3 (many)", text) for text in ("not an eye", "differ in size", "implausible", "outside the image")),
        *(("4 (gone)", text) for text in ("does not exist", "more than two values")),
        *(("5 (FINE_5)", text) for text in ("duplicate of line 2", "label_on", "landmarks need a header")),
    ]
    assert status == 1
    for line, (place, text) in zip(lines, expected, strict=False):
        assert line.count(f"m.csv, line {place}: ") == 1
        assert text in line
    assert lines[-1] == "Checked 4 rows: 9 problems in 3 rows."


def test_doubts_are_notes_and_do_not_fail(run_check):
    status, lines = run_check("id,subject,ir\na,p1,a.png\nb,P1,a.png\n")
    assert status == 0
    assert lines[:2] == [
        "Note: the same image is at line 2 (ir), line 3 (ir).",
        "Note: 'P1' and 'p1' count as different subjects.",
    ]
    assert "2 rows without a scale" in lines[2]
