import datetime
import struct

import numpy as np
import pytest

from monai_retina.errors import InputError
from monai_retina.files.images import read_image, write_image
from monai_retina.files.manifest import read_manifest, single_row

FUNDUS = np.random.default_rng(0).integers(30, 256, (200, 240), dtype=np.uint8)
VISIT = datetime.datetime(2020, 3, 2, 10)


def write_vol(path, pattern=1, patient=b"PRIVATE-0042", kept=None):
    ticks = (VISIT - datetime.datetime(1601, 1, 1)) // datetime.timedelta(seconds=1) * 10**7
    header = struct.pack("<12s3I3d", b"HSF-OCT-103", 8, 1, 8, 0.01, 0, 0.004)
    header += struct.pack("<2I2dId4sQiI", 240, 200, 0.0118, 0.0118, 30, -1.5, b"OS", ticks, pattern, 256)
    header += struct.pack("<16s16sI24sd", b"", b"", 7, patient, float("nan"))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes((header.ljust(2048, b"\0") + FUNDUS.tobytes() + bytes(512))[:kept])
    return path


@pytest.mark.parametrize("pattern", range(6))
def test_any_scan_pattern_gives_its_fundus_image_scale_eye_and_date(tmp_path, pattern):
    path = write_vol(tmp_path / "a.vol", pattern, "Müller".encode("cp1252"))
    row = single_row({"ir": path})
    assert (row.id, row.um_per_px, row.scale_source, row.eye, row.date) == ("a", 11.8, "vol", "OS", VISIT.date())
    assert np.allclose(read_image(path), FUNDUS / 255)


@pytest.mark.parametrize("kept", [20, 170, 3000])
def test_a_truncated_file_is_refused(tmp_path, kept):
    with pytest.raises(InputError, match="truncated"):
        read_image(write_vol(tmp_path / "a.vol", kept=kept))


def test_from_a_folder_to_measures_without_the_patient(cli, read_csv, tmp_path):
    write_vol(tmp_path / "data" / "scan_2024-05-06.vol")
    write_image(tmp_path / "data" / "scan_2024-05-06_mask.png", np.pad(np.ones((100, 100), bool), ((50, 50), (70, 70))))
    said = [
        cli("manifest", tmp_path / "data", "--out", tmp_path / "out"),
        cli("measure", tmp_path / "out" / "manifest.csv", "--out", tmp_path / "out"),
    ]
    (listed,), (measured,) = (read_csv(tmp_path / "out" / name) for name in ("manifest.csv", "measures.csv"))
    assert (listed["um_per_px"], listed["eye"], listed["date"], listed["subject"]) == ("11.8", "OS", "2020-03-02", "")
    assert (float(measured["area_mm2"]), measured["scale_source"]) == (pytest.approx(1.18**2), "vol")
    assert "PRIVATE" not in str(said)
    assert not any(b"PRIVATE" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))


def test_a_real_file(cli, real_data, tmp_path):
    cli("manifest", real_data / "spectralis", "--out", tmp_path)
    (row,) = read_manifest(tmp_path / "manifest.csv")
    assert (round(row.um_per_px, 2), row.eye, row.date) == (11.82, "OD", VISIT.date())
    assert read_image(row.images["ir"]).shape == (768, 768)
