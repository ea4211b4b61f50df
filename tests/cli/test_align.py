import json

import numpy as np
import pytest

from monai_retina.cli import align
from monai_retina.errors import InputError
from monai_retina.files.images import read_image, write_image
from monai_retina.lesions.simulator import simulate_eye


@pytest.fixture(scope="module")
def visit():
    return simulate_eye(np.random.default_rng(2), size=384, kind="geographic").visit()


def save(folder, visit, *, lettering=0):
    folder.mkdir(exist_ok=True)
    bar = np.zeros((100, 384), np.uint8)
    bar[30:50, 20:200:3] = lettering
    for name in ("ir", "af"):
        write_image(folder / f"{name}.png", np.vstack([getattr(visit, name), bar]))
    return folder / "ir.png", folder / "af.png"


def test_it_writes_the_map_from_moving_to_fixed(visit, tmp_path):
    assert align.run(*save(tmp_path, visit), tmp_path / "out") == 0
    transform = json.loads((tmp_path / "out/transform.json").read_text(encoding="utf-8"))
    assert np.array(transform["matrix"]) @ (192, 192, 1) == pytest.approx(visit.af_to_ir @ (192, 192, 1), abs=0.5)
    assert transform["quality"]["agreeing_share"] > 0.3
    assert read_image(tmp_path / "out/aligned.png").shape == (484, 384)


def test_no_output_depends_on_the_bar(visit, tmp_path):
    for lettering in (0, 255):
        folder = tmp_path / str(lettering)
        align.run(*save(folder, visit, lettering=lettering), folder / "out")
    for name in (*align.RESULT_NAMES, "report.html"):
        assert (tmp_path / "0/out" / name).read_bytes() == (tmp_path / "255/out" / name).read_bytes()


def test_a_refusal_leaves_no_transform_not_even_an_earlier_one(visit, tmp_path, capsys):
    fixed, moving = save(tmp_path, visit)
    out = tmp_path / "out"
    align.run(fixed, moving, out)
    write_image(moving, visit.af[::-1])
    with pytest.raises(InputError, match="--overwrite"):
        align.run(fixed, moving, out)
    assert align.run(fixed, moving, out, overwrite=True) == 1
    assert sorted(path.name for path in out.iterdir()) == ["report.html", "written.json"]
    assert "landmarks" in capsys.readouterr().err


def test_landmarks_that_the_images_do_not_confirm_are_used_with_a_note(visit, tmp_path):
    rows = [f"{x},{y},{x + 40},{y + 40}" for x in (50, 300) for y in (50, 300)]
    points = tmp_path / "points.csv"
    points.write_text("\n".join(["fixed_x,fixed_y,moving_x,moving_y", *rows]), encoding="utf-8")
    assert align.run(*save(tmp_path, visit), tmp_path / "out", landmarks=points) == 0
    transform = json.loads((tmp_path / "out/transform.json").read_text(encoding="utf-8"))
    assert transform["local_warp"]["moving"][0] == [90, 90]
    assert "do not confirm" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
