"""Files as laboratories have them give the right figure, or none."""

import cv2
import numpy as np
import pytest

from monai_retina.cli import measure
from monai_retina.files.images import read_image, write_image
from monai_retina.files.points import write_points

LATTICE = np.array([(20 + 10 * i + 5 * (j % 2), 30 + 75**0.5 * j) for i in range(12) for j in range(12)])


@pytest.fixture
def run(cli, read_csv, tmp_path):
    """Run a command on a manifest of these lines, and return its main table."""
    folder = tmp_path / "Jane Doe"
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((256, 256)), (0, 0), 2)
    write_image(folder / "a.png", cv2.normalize(texture, None, 40, 250, cv2.NORM_MINMAX, cv2.CV_8U))
    for name, radius, pen in (("small", 30, -1), ("large", 40, -1), ("outline", 40, 1)):
        write_image(folder / f"{name}.png", cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), radius, (255,), pen))
    write_points(folder / "cones.csv", LATTICE, style="metricks")

    def run_command(command, *lines):
        (folder / "m.csv").write_text("\n".join(lines), encoding="utf-8")
        others = [folder / "m.csv", tmp_path / "empty"] if command == "compare" else []
        (tmp_path / "empty").mkdir(exist_ok=True)
        result = cli(command, folder / "m.csv", *others, "--out", tmp_path / "out", "--overwrite")
        assert result.status < 2, result.err
        return read_csv(
            tmp_path / "out" / {"measure": "measures.csv", "track": "eyes.csv", "compare": "scores.csv"}[command]
        )

    return run_command


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("a.png,,240,small.png,", "61.4 mm across"),
        ("a.png,,3.5,small.png,", "0.896 mm across"),
        ("a.png,,35,outline.png,", "outline"),
        ("a.png,,35,small.png,outline.png", "outline"),
        (r"a.png,,35,C:\Users\Doe\small.png,", "Windows drive"),
    ],
)
def test_no_figure_is_given(run, cells, message):
    (row,) = run("measure", "af,split,um_per_px,label,roi", cells)
    assert (row["status"], row["area_mm2"]) == ("failed", "")
    assert message in row["message"]


def test_a_mask_on_cones_is_not_measured_as_lesions(cli, run, tmp_path):
    (row,) = run("measure", "split,um_per_px,label", "a.png,0.5,small.png")
    assert (row["status"], row["cones"]) == ("failed", "")
    assert "Find Maxima" in row["message"]
    assert "labelled by points" in cli("check", tmp_path / "Jane Doe" / "m.csv").out


def test_a_modality_that_nobody_described_may_have_any_field(run):
    assert run("measure", "darkfield,um_per_px,label", "a.png,0.5,cones.csv")[0]["cones"] == "144"


def test_coordinates_without_an_image(run):
    (row,) = run("measure", "label,px_per_degree,axial_length_mm", "cones.csv,582,24")
    assert (row["cones"], row["region_px"], row["scale_source"]) == ("144", str(116 * 96), "px_per_degree")
    assert float(row["bound_density_per_mm2"]) == pytest.approx(46_188, rel=1e-3)
    assert "bounding box" in row["flags"]


@pytest.mark.parametrize(
    ("first", "last", "days"),
    [
        ("01.13.2019", "07.01.2020", 535),
        ("2020-01-01", "2020-04-01", 91),
        ("2020-01-01", "2020-01-20", None),
        ("1921-01-01", "2020-01-01", None),
    ],
)
def test_a_yearly_rate_needs_a_span_that_means_something(run, first, last, days):
    (eye,) = run("track", "id,af,um_per_px,label,date", f"a,a.png,35,small.png,{first}", f"b,a.png,35,large.png,{last}")
    rates = [cell for name, cell in eye.items() if name.endswith("_per_year")]
    assert eye["scale_source"] == "um_per_px"
    if days:
        assert float(eye["growth_mm2_per_year"]) == pytest.approx(np.pi * 700 * 0.035**2 * 365.25 / days, rel=0.01)
    else:
        assert not any(rates)
        assert "yearly rate" in eye["message"]


def test_a_date_in_the_future_leaves_the_eye_without_a_rate(run):
    visits = ("a,a.png,35,small.png,2019-01-01", "b,a.png,35,large.png,2020-01-01", "c,a.png,35,large.png,2171-01-01")
    (eye,) = run("track", "id,af,um_per_px,label,date", *visits)
    assert not any(cell for name, cell in eye.items() if name.endswith("_per_year"))
    assert eye["status"] == "failed"
    assert "future" in eye["message"]


@pytest.mark.parametrize("command", ["measure", "track", "compare"])
def test_results_do_not_show_where_the_files_lay(run, tmp_path, command):
    labels = ["small.png", "gone.png", tmp_path / "else where" / "gone.png", r"C:\Users\Doe\gone.png", "outline.png"]
    run(command, "id,af,date,label", *(f"r{at},a.png,202{at}-01-01,{label}" for at, label in enumerate(labels)))
    assert "gone.png" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for path in (path for pattern in ("*.html", "*.csv") for path in (tmp_path / "out").glob(pattern)):
        text = path.read_text(encoding="utf-8")
        assert not any(word in text for word in (tmp_path.name, "Jane Doe", "\\Doe", "else where")), path


def test_a_want_of_memory_is_said_plainly(cli, monkeypatch, tmp_path):
    def exhaust(*arguments):
        raise MemoryError

    monkeypatch.setattr(measure, "read_manifest", exhaust)
    (line,) = cli("measure", "m.csv", "--out", tmp_path).err.splitlines()
    assert "not enough memory" in line


def test_the_shared_faults(cli, read_csv, real_data, tmp_path):
    if not (real_data / "faults" / "expected.csv").is_file():
        pytest.skip("faults/expected.csv is absent")
    for case in read_csv(real_data / "faults" / "expected.csv"):
        out = tmp_path / case["manifest"]
        cli(case["command"], real_data / "faults" / case["manifest"], "--out", out)
        (row,) = read_csv(out / case["table"])
        if row[case["column"]]:
            assert float(row[case["column"]]) == pytest.approx(float(case["right"] or "nan"), rel=0.005), case
        else:
            assert case["refusal_will_do"] == "yes", case


def test_canons_files(real_data):
    assert {read_image(path).shape for path in (real_data / "canon").glob("*.tif")} == {(800, 800)}
