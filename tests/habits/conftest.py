"""What a MONAI user does by habit, on both network bundles."""

import json
from types import SimpleNamespace

import pytest

from monai_retina.cli import main
from monai_retina.shipped import BUNDLES


@pytest.fixture(scope="session", params=["cone_detection", "lesion_network"])
def job(request, tmp_path_factory):
    """A bundle, and two labelled rows of an odd size with one modality."""
    folder = tmp_path_factory.mktemp(request.param)
    cones = request.param == "cone_detection"
    if not cones:
        request.getfixturevalue("encoder")
    options = (
        ["cones", "--images", "1", "--size", "101"] if cones else ["lesions", "--size", "301", "--kind", "geographic"]
    )
    assert main(["simulate", *options, "--subjects", "2", "--out", str(folder)]) == 0
    unused = "confocal" if cones else "af"
    for path in folder.glob(f"*_{unused}.png"):
        path.unlink()
    header, *lines = [line.split(",") for line in (folder / "manifest.csv").read_text().splitlines()]
    column = header.index(unused)
    (folder / "manifest.csv").write_text("\n".join(",".join(c[:column] + c[column + 1 :]) for c in [header, *lines]))
    root, modality = BUNDLES / request.param, "split" if cones else "ir"
    return SimpleNamespace(
        name=request.param,
        root=root,
        config=lambda name: str(root / "configs" / f"{name}.json"),
        read=lambda name: json.loads((root / "configs" / f"{name}.json").read_text()),
        folder=folder,
        manifest=folder / "manifest.csv",
        modality=modality,
        image=sorted(folder.glob(f"*_{modality}.png"))[0],
        amount="cones" if cones else "area_px",
    )


@pytest.fixture
def overlay(tmp_path):
    def write(content):
        path = tmp_path / f"overlay{len(list(tmp_path.glob('overlay*')))}.json"
        path.write_text(json.dumps(content))
        return path

    return write


@pytest.fixture
def train(cli, job, overlay):
    """Train for a moment, with an overlay."""

    def run(out, content, *options):
        brief = {"epochs": 2, "steps_per_epoch": 2, "batch_size": 2}
        return cli("train", job.name, job.manifest, "--out", out, "--config", overlay(brief | content), *options)

    return run
