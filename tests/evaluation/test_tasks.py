from pathlib import Path

import numpy as np
import pytest

from monai_retina.cones.task import Cones
from monai_retina.errors import InputError
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import Row, read_manifest
from monai_retina.jobs import task_for_label
from monai_retina.lesions.task import Lesions
from monai_retina.reports.canvas import CYAN, GREEN, MAX_SIDE_PX, RED, VIOLET


def grey(modality, shape, **cells):
    row = Row("eye", {modality: Path("eye.png")}, **cells)
    return Acquisition(row, {modality: np.full(shape, 0.5, np.float32)}, row.um_per_px)


def test_a_label_names_its_task():
    assert [task_for_label(Path(name)).name for name in ("a.CSV", "a.txt", "a.png")] == ["cones", "cones", "lesions"]


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [("split_test.csv", (0.9315, 0.0231, 0.9515)), ("confocal_test.csv", (0.9923, 0.0079, 0.9921))],
)
def test_the_2017_detections_get_their_known_scores(real_data, manifest, expected):
    task, rates = Cones(), []
    for row in read_manifest(real_data / "duke" / manifest):
        acquisition = load_acquisition(row)
        prediction = task.read(acquisition, real_data / "duke" / "cnn2017")
        scores = task.score(acquisition, task.read_label(acquisition).value, prediction)
        rates.append([scores[column] for column in task.worst_scores])
    assert np.mean(rates, axis=0) == pytest.approx(expected, abs=0.001)


def test_cone_overlay_colours_lie_on_their_cones():
    marks, detections = np.array([(20.0, 30), (150, 30)]), np.array([(20.0, 30), (80, 80)])
    picture = Cones().overlay(grey("split", (100, 200), um_per_px=1), Prediction(detections), Prediction(marks))
    assert picture.shape == (200, 400, 3)
    assert [tuple(picture[2 * y + 1, 2 * x + 1]) for x, y in [(20, 30), (150, 30), (80, 80)]] == [GREEN, CYAN, RED]


def test_a_montage_overlay_is_shrunk():
    picture = Cones().overlay(grey("split", (100, 2 * MAX_SIDE_PX)), Prediction(np.empty((0, 3))))
    assert picture.shape == (50, MAX_SIDE_PX, 3)


def test_empty_retina_counts_and_is_flagged_but_a_black_margin_does_not():
    task, acquisition = Cones(), grey("confocal", (100, 200), um_per_px=1)
    left_half = Prediction(np.mgrid[2:100:5, 2:100:5].reshape(2, -1).T)
    patchy = task.measure(acquisition, left_half)
    assert patchy["unbound_density_per_mm2"] == pytest.approx(20_000)
    assert task.flags(patchy) == ["bound and unbound density differ by 100%: the mosaic may be patchy"]
    acquisition.images["confocal"][:, 100:] = 0
    montage = task.measure(acquisition, left_half)
    assert montage["unbound_density_per_mm2"] == pytest.approx(40_000)
    assert task.flags(montage) == []


def test_marks_left_out_are_counted_unless_the_roi_or_the_frame_excludes_them():
    acquisition = grey("confocal", (100, 200))
    acquisition.images["confocal"][:, 100:] = 0
    marks = Prediction(np.array([(10, 10), (10, 10), (150, 10), (150, 90), (-1, 10), (10, 90)]))
    counts = ("cones", "duplicate_cones", "cones_off_retina")
    assert [Cones().measure(acquisition, marks)[name] for name in counts] == [2, 1, 2]
    acquisition.roi = np.indices((100, 200))[0] < 50
    assert [Cones().measure(acquisition, marks)[name] for name in counts] == [1, 1, 1]


def test_lesion_scores_cover_only_the_imaged_analysed_roi():
    acquisition = grey("af", (100, 200))
    acquisition.images["af"][:, 150:] = 0
    rows, columns = np.indices((100, 200))
    acquisition.roi = rows < 80
    prediction = Prediction(columns >= 100, region=columns >= 50)
    scores = Lesions().score(acquisition, columns >= 0, prediction)
    assert [scores[name] for name in ("tp_px", "fn_px", "fp_px", "tn_px")] == [4000, 4000, 0, 0]
    assert "edge of the analysed region" in Lesions().flags(Lesions().measure(acquisition, prediction))[0]
    assert tuple(Lesions().overlay(acquisition, Prediction(columns < 0, prediction.region))[80, 100]) == VIOLET


def test_a_saved_mask_comes_back_with_its_region_and_only_for_its_image(tmp_path):
    acquisition, columns = grey("ir", (60, 90)), np.indices((60, 90))[1]
    Lesions().write(acquisition, Prediction(columns > 70, columns > 20), tmp_path)
    saved = Lesions().read(acquisition, tmp_path)
    np.testing.assert_array_equal([saved.value, saved.region], [columns > 70, columns > 20])
    with pytest.raises(InputError, match="is 90×60 px, but the ir image is 60×90"):
        Lesions().read(grey("ir", (90, 60)), tmp_path)


def test_a_mask_drawn_black_on_white_is_refused(tmp_path):
    write_image(tmp_path / "mask.png", ~np.pad(np.ones((20, 20), bool), 20))
    with pytest.raises(InputError, match="black on white"):
        Lesions().read_label(grey("af", (60, 60), label=tmp_path / "mask.png"))
