"""Result folders whose drafts are known: a square of 400 px, or 1 mm², and a grid of 24 cones."""

from dataclasses import replace

import numpy as np
import pytest

from monai_retina.cones.task import Cones
from monai_retina.evaluation.folder import record, result_names, write_results
from monai_retina.evaluation.reviewed import leave_reviewed
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.staging import staged
from monai_retina.lesions.task import Lesions


@pytest.fixture(scope="session")
def draft():
    """Write a result folder as `predict` does, with the drafts that a function gives for each row."""

    def write(task, manifest, out, answer):
        rows = read_manifest(manifest)
        with staged(out, "predict", result_names(task, rows), overwrite=True) as staging:
            outcomes = [record(task, load_acquisition(row), answer(row), staging.folder) for row in rows]
            reviewed = leave_reviewed(staging, task, rows)
            options = {"title": "", "method": "", "settings": {}, "reviewed": reviewed, "home": staging.out}
            write_results(task, rows, outcomes, staging.folder, **options)
        return out

    return write


def doubting_b(prediction):
    return lambda row: replace(prediction, doubts=["too dim"] if row.id == "b" else [])


def list_images(folder, modality, scale, image, classes):
    write_image(folder / "image.png", image)
    lines = [f"{name},image.png,{scale},007,{classes}" for name in "abc"]
    (folder / "plain.csv").write_text("\n".join([f"id,{modality},um_per_px,arm,classes", *lines]))
    return folder / "plain.csv"


@pytest.fixture
def lesions(tmp_path, draft):
    """The model saw only the left 90 columns, and missed a dark patch of 30 × 20 px at x=50, y=60."""

    def make(side=20, classes=""):
        image = np.random.default_rng(0).integers(175, 185, (100, 120), np.uint8)
        image[60:80, 50:80] = 60
        mask, region = np.zeros((2, 100, 120), bool)
        mask[20 : 20 + side, 20 : 20 + side], region[:, :90] = True, True
        answer = doubting_b(
            Prediction(mask, region, mask.astype(np.uint8) if classes else None, probability=mask * np.uint8(255))
        )
        return draft(Lesions(), list_images(tmp_path, "af", 50, image, classes), tmp_path / "out", answer)

    return make


@pytest.fixture
def cones(tmp_path, draft):
    def make(style="csv", classes=""):
        image = np.random.default_rng(0).integers(60, 200, (60, 80), np.uint8)
        points = np.array([(x + 0.123, y, 0.9) for x in range(10, 70, 10) for y in range(10, 50, 10)])
        answer = doubting_b(Prediction(points, classes=np.ones(24, np.uint8) if classes else None))
        return draft(Cones(style), list_images(tmp_path, "confocal", 1, image, classes), tmp_path / "out", answer)

    return make


@pytest.fixture
def by_id(read_csv):
    return lambda path, column: {row["id"]: row[column] for row in read_csv(path)}
