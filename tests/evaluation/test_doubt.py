"""A doubtful row keeps its draft and its scores, and gives no figure anywhere unless it is asked for."""

from dataclasses import replace

import numpy as np
import pytest

from monai_retina.cli import simulate_lesions
from monai_retina.evaluation.folder import record, write_results
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest
from monai_retina.lesions.task import Lesions


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Three visits whose drafts are their labels. The last is doubtful, and has lost its upper half."""
    folder = tmp_path_factory.mktemp("doubt")
    simulate_lesions.run(folder, subjects=1, visits=3, size=384, kind="geographic")
    rows, outcomes = read_manifest(folder / "manifest.csv"), []
    for row in rows:
        acquisition = load_acquisition(row)
        draft = label = Lesions().read_label(acquisition)
        if row is rows[-1]:
            draft = replace(label, value=label.value & (np.indices((384, 384))[0] > 192), doubts=["odd", "dim"])
        outcomes.append(record(Lesions(), acquisition, draft, folder / "out", label=label))
    write_results(Lesions(), rows, outcomes, folder / "out", title="", method="ours", settings={})
    return folder


def test_the_summary_withholds_but_the_scores_count_the_draft(series, read_csv):
    *_, sure, unsure = read_csv(series / "out/summary.csv")
    assert (sure["status"], unsure["status"], unsure["message"]) == ("ok", "doubtful", "odd; dim")
    assert float(sure["area_mm2"]) > 0
    assert [unsure[name] for name in ("area_px", "area_mm2", "lesions", "perimeter_mm")] == [""] * 4
    scores = read_csv(series / "out/scores.csv")[-1]
    assert scores["status"] == "doubtful"
    assert 0.1 < float(scores["dice"]) < 0.95
    assert "1 doubtful" in (series / "out/report.html").read_text(encoding="utf-8")


def test_compare_scores_it_alike(series, cli, read_csv, tmp_path):
    assert cli("compare", series / "manifest.csv", series / "out", "--out", tmp_path).status == 0
    ours, compared = (read_csv(folder / "scores.csv")[-1] for folder in (series / "out", tmp_path))
    assert (compared["status"], compared["dice"]) == ("doubtful", ours["dice"])
    assert read_csv(tmp_path / "methods.csv")[0]["doubtful"] == "1"


@pytest.mark.parametrize("keep", [[], ["--keep-doubtful"]])
def test_measure_withholds_unless_asked(series, cli, read_csv, tmp_path, keep):
    assert cli("measure", series / "out/manifest.csv", "--out", tmp_path, *keep).status == 0
    unsure = read_csv(tmp_path / "measures.csv")[-1]
    assert (unsure["status"], bool(unsure["area_mm2"])) == ("doubtful", bool(keep))
    assert (unsure["id"] in {row["id"] for row in read_csv(tmp_path / "lesions.csv")}) == bool(keep)


def test_growth_leaves_it_out_and_gives_the_drafts_estimate_beside(series, cli, read_csv, tmp_path):
    for name, keep in (("sure", []), ("all", ["--keep-doubtful"])):
        assert cli("track", series / "out/manifest.csv", "--out", tmp_path / name, *keep).status == 0
    (sure,), (kept,) = (read_csv(tmp_path / name / "eyes.csv") for name in ("sure", "all"))
    assert (sure["status"], sure["visits_used"], sure["visits_doubtful"]) == ("ok", "2", "1")
    assert (kept["status"], kept["visits_used"]) == ("doubtful", "3")
    assert float(sure["growth_mm2_per_year"]) > 0 > float(kept["growth_mm2_per_year"])
    assert sure["growth_with_drafts_mm2_per_year"] == kept["growth_mm2_per_year"]
    last = read_csv(tmp_path / "sure/progression.csv")[-1]
    assert (last["status"], last["area_mm2"], last["message"]) == ("doubtful", "", "odd; dim")
