"""What users stored with a release must open in every later one. Add a folder for a new format; never edit one.

Each holds a tiny bundle trained on simulated images, one of those images, and the result that it gave then.
"""

from pathlib import Path

import pytest

BUNDLES = sorted(Path(__file__).parent.glob("format_*/*"))


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_bundle_repeats_its_stored_result(cli, read_csv, tmp_path, bundle):
    assert cli("predict", bundle, bundle / "manifest.csv", "--out", tmp_path / "now").status == 0
    assert cli("compare", tmp_path / "now/manifest.csv", bundle / "results", "--out", tmp_path / "both").status == 0
    (scores,) = read_csv(tmp_path / "both/scores.csv")
    assert float(scores.get("manual_cones") or scores["manual_area_px"]) > 10
    assert float(scores["dice"]) > 0.995
