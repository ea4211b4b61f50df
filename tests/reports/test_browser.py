"""Each kind of report in a real browser. The fixture `open_report` fails on any error or request."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from monai_retina.cli import align, compare, measure, simulate_cones, simulate_lesions, track
from monai_retina.evaluation.folder import record, record_failure, write_results
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest
from monai_retina.jobs import task_for_label
from monai_retina.reports import (
    Gallery,
    Headline,
    Headlines,
    Legend,
    Notes,
    Section,
    Settings,
    Slider,
    Table,
    Text,
    embed,
    read_section,
    write_report,
)

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eyes")
    simulate_cones.run(folder / "cones", subjects=3, images=1, size=120)
    simulate_lesions.run(folder / "lesions", subjects=1, visits=3, size=384, kind="geographic")
    return {name: folder / name / "manifest.csv" for name in ("cones", "lesions")}


def command(folder, *words):
    subprocess.run([sys.executable, "-m", "monai_retina", *words], cwd=folder, check=True)


def shown_frames(slider):
    return [index for index, frame in enumerate(slider.locator("figure").all()) if frame.is_visible()]


@pytest.mark.parametrize("job", ["cones", "lesions"])
def test_results_and_their_comparison(open_report, manifests, tmp_path, job):
    rows, ours = read_manifest(manifests[job]), tmp_path / "ours"
    task = task_for_label(rows[0].label)
    outcomes = [record_failure(task, rows[-1], "the file is truncated", ours)]
    for acquisition in map(load_acquisition, rows[:-1]):
        label = task.read_label(acquisition)
        outcomes.append(record(task, acquisition, label, ours, label=label))
    write_results(task, rows, outcomes, ours, title="Results", method="ours", settings={"seed": 0})
    compare.run(manifests[job], [ours, manifests[job]], tmp_path / "compared")

    for folder, pictures in ((ours, 2), (tmp_path / "compared", 4)):
        page = open_report(folder)
        assert page.get_by_text("Simulated data").is_visible()
        assert "the file is truncated" in page.locator("tr.failed").first.inner_text()
        assert page.locator("figure").count() == pictures
    page.locator("figure img").last.click()
    assert page.locator("dialog img").is_visible()
    page.keyboard.press("Escape")
    assert not page.locator("dialog img").is_visible()


@pytest.mark.parametrize(("job", "unit"), [("cones", "per mm²"), ("lesions", "mm²")])
def test_measure(open_report, manifests, tmp_path, job, unit):
    assert measure.run(manifests[job], tmp_path) == 0
    page = open_report(tmp_path)
    assert unit in page.locator(".headlines").inner_text()
    assert page.locator("figure").count() >= 3


def test_align(open_report, manifests, tmp_path):
    images = read_manifest(manifests["lesions"])[0].images
    assert align.run(images["ir"], images["af"], tmp_path) == 0
    assert open_report(tmp_path).locator("figure").first.is_visible()


def test_the_slider_steps_through_the_visits_also_inside_another_page(open_report, manifests, tmp_path):
    assert track.run(manifests["lesions"], tmp_path / "track") == 0
    slider = open_report(tmp_path / "track").locator(".slider")
    assert shown_frames(slider) == [0]
    slider.locator("input").press("ArrowRight")
    assert shown_frames(slider) == [1]

    write_report(tmp_path / "report.html", "Twice", [read_section(tmp_path / "track", title) for title in "AB"])
    first, second = open_report(tmp_path).locator(".slider").all()
    second.locator("input").press("End")
    assert (shown_frames(first), shown_frames(second)) == ([0], [2])


def test_training_and_the_prediction_of_what_it_learned(open_report, manifests, tmp_path):
    command(tmp_path, "train", "cone_detection", manifests["cones"], "--set", "epochs=1", "--out", "trained")
    command(tmp_path, "predict", "trained", manifests["cones"], "--out", "found")
    for name in ("trained", "found"):
        page = open_report(tmp_path / name)
        assert page.locator("figure").first.is_visible()
        assert page.locator("dt").count() > 1


def test_demo(open_report, tmp_path):
    command(tmp_path, "demo", "--out", "shown")
    page = open_report(tmp_path / "shown")
    jobs = page.locator(".included").all()
    assert len(jobs) >= 2
    assert all(job.locator("figure").first.is_visible() for job in jobs)


def test_a_batch_of_5000_rows_gives_a_small_page(open_report, manifests, tmp_path):
    first = read_manifest(manifests["cones"])[0]
    rows, task = [replace(first, id=f"r{index}") for index in range(5000)], task_for_label(first.label)
    outcomes = []
    for acquisition in map(load_acquisition, rows[:30]):
        outcomes.append(record(task, acquisition, Prediction(task.read_label(acquisition).value), tmp_path))
    outcomes += [replace(outcomes[0], id=row.id) for row in rows[30:]]
    write_results(task, rows, outcomes, tmp_path, title="Many", method="ours", settings={})
    assert (tmp_path / "report.html").stat().st_size < 8e6
    assert open_report(tmp_path).get_by_text("The first 500 of 5,000 rows").is_visible()


def test_a_users_text_stays_text(open_report, tmp_path):
    text = '"><i id="markup">Müller & 网络</i>{{ 1 }}'
    picture = embed(np.zeros((8, 8)), text, warning=text)
    blocks = [Headlines([Headline(text, text, text)]), Text(text), Notes([text]), Legend({text: (1, 2, 3)})]
    blocks += [Settings({text: text}), Gallery([picture]), Slider([picture]), Table([{text: text}], file=text)]
    write_report(tmp_path / "report.html", text, [Section(text, blocks)], subtitle=text)
    page = open_report(tmp_path)
    assert page.locator("#markup").count() == 0
    assert page.title() == page.locator("td").inner_text() == text
