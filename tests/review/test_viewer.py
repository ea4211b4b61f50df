"""The real viewer on a virtual screen, driven by key and mouse events."""

import gc
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from monai_retina.cones.task import Cones
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.classes import read_class_mask
from monai_retina.files.images import read_mask, write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import read_marks, read_points
from monai_retina.lesions.task import Lesions
from monai_retina.review.opening import review_folder
from monai_retina.review.session import Session
from monai_retina.shipped import PACKAGE

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="needs Xvfb")]


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """The server ends by itself when this process lets go of it: to end it sooner would end the process too."""
    assert shutil.which("Xvfb"), "Install the packages that .ci/run lists."
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-terminate"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    home = tmp_path_factory.mktemp("napari")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        patch.setenv("QT_QPA_PLATFORM", "xcb")
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
            patch.setenv(name, str(home))
        from napari.qt import get_qapp

        yield get_qapp()


class Grader:
    """Places are x and y in the image's pixels."""

    def __init__(self, folder):
        from qtpy.QtCore import Qt
        from qtpy.QtTest import QTest

        from monai_retina.review.window import open_window

        self.Qt, self.QTest = Qt, QTest
        self.panel = open_window(Session(review_folder(folder), "Ann"))
        self.viewer, self.window = self.panel.viewer, self.panel.window()
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        self.window.resize(1400, 900)
        self.focus()
        self.viewer.reset_view()

    def focus(self):
        self.window.activateWindow()
        assert self.QTest.qWaitForWindowActive(self.window)
        self.QTest.qWait(50)

    def press(self, key, control=False):
        modifier = self.Qt.KeyboardModifier.ControlModifier if control else self.Qt.KeyboardModifier.NoModifier
        self.QTest.keyClick(self.canvas, getattr(self.Qt.Key, f"Key_{key}"), modifier)
        self.QTest.qWait(1)

    def drag(self, *places):
        from qtpy.QtCore import QPoint

        camera, left = self.viewer.scene.camera, self.Qt.MouseButton.LeftButton
        middle = np.array([self.canvas.width(), self.canvas.height()]) / 2
        spots = [QPoint(*map(round, (np.array(xy) - camera.center[:0:-1]) * camera.zoom + middle)) for xy in places]
        self.QTest.mousePress(self.canvas, left, pos=spots[0])
        for spot in spots[1:]:
            self.QTest.qWait(30)
            self.QTest.mouseMove(self.canvas, spot)
        self.QTest.qWait(30)
        self.QTest.mouseRelease(self.canvas, left, pos=spots[-1])
        self.QTest.qWait(1)

    def answering(self, action, reply):
        """Do something that opens a dialog, and reply there."""
        from qtpy.QtCore import QTimer
        from qtpy.QtWidgets import QApplication

        QTimer.singleShot(200, lambda: reply(QApplication.activeModalWidget()))
        action()
        self.focus()

    def sees(self, text):
        deadline = time.monotonic() + 60
        while text not in self.panel.figure.text() and time.monotonic() < deadline:
            self.QTest.qWait(20)
            time.sleep(0.02)  # Lets the other threads run.
        return text in self.panel.figure.text()

    def look(self, name):
        """Set REVIEW_SCREENSHOTS to a folder to keep the pictures."""
        if folder := os.environ.get("REVIEW_SCREENSHOTS"):
            self.QTest.qWait(300)
            self.viewer.screenshot(f"{folder}/{name}.png", canvas_only=False, flash=False)

    @property
    def row(self):
        return self.panel.page.row.id

    def quit(self):
        self.panel.finish()
        self.viewer.close()


@pytest.fixture
def grade(screen, monkeypatch):
    """Opens a folder. Qt would end the process on an exception in a callback, so those are gathered."""
    graders, faults = [], []
    monkeypatch.setattr(sys, "excepthook", lambda *fault: faults.append(fault))
    yield lambda folder: graders.append(Grader(folder)) or graders[-1]
    for grader in graders:
        grader.quit()
    gc.collect()
    assert not faults


def test_lesions_are_painted_grown_accepted_and_marked_ungradable(grade, lesions, read_csv):
    from qtpy.QtWidgets import QComboBox

    grader = grade(out := lesions())
    assert (grader.row, grader.panel.rows.item(0).text()) == ("b", "b · doubtful · too dim")
    assert grader.sees("Area 1.0")
    grader.press("P")
    grader.drag((10, 80), (20, 80), (30, 80))
    assert grader.panel.editor.mask.data[80, 10:30].all()
    grader.press("Z", control=True)
    grader.press("G")
    grader.drag((65, 70))
    clicked = grader.panel.editor.mask.data[50:].sum()
    grader.press("Z", control=True)
    grader.drag((65, 70), (70, 70), (85, 70))
    grown = grader.panel.editor.mask.data[50:].sum()
    assert clicked == 28 * 18 < grown == pytest.approx(600, abs=4)
    assert grader.sees("Area 2.")
    for place in ((40, 40), (60, 50)):
        grader.press("O")
        grader.drag(place)
    grader.look("lesion")
    grader.press("N")
    assert read_mask(out / "b_mask.png").sum() == 400 + grown
    assert read_manifest(out)[1].fovea == pytest.approx((60, 50), abs=0.3)

    grader.press("Z", control=True)  # The last row's strokes are not this one's to undo.
    grader.press("N")
    assert grader.row == "c"

    def give_reason(dialog):
        grader.QTest.keyClicks(dialog.findChild(QComboBox).lineEdit(), "cataract, young eye")
        grader.QTest.keyClick(dialog, grader.Qt.Key.Key_Return)

    grader.answering(lambda: grader.press("U"), give_reason)
    assert grader.row == "a"
    grader.press("Y")
    assert [(row["id"], row["decision"], row["reason"]) for row in read_csv(out / "reviews.csv")] == [
        ("b", "corrected", ""),
        ("c", "ungradable", "cataract, young eye"),
        ("a", "accepted", ""),
    ]
    assert "3 of 3 reviewed" in grader.panel.message.text()


def test_cones_are_added_deleted_and_undone(grade, cones):
    grader = grade(out := cones())
    assert grader.sees("Cones 24")
    grader.press("P")
    for place in ((15, 55), (35, 55), (55, 55)):
        grader.drag(place)
    grader.press("Z", control=True)
    assert grader.sees("Cones 26")
    grader.press("S")
    grader.drag((10.1, 10))
    grader.press("Delete")
    assert grader.sees("Cones 25")
    grader.press("N")
    points = read_points(out / "b_cones.csv")
    assert points[-2:] == pytest.approx(np.array([(15, 55), (35, 55)]), abs=0.3)
    assert points[:-2].tolist() == read_points(out / "drafts/b_cones.csv")[1:].tolist()
    grader.press("Z", control=True)
    grader.press("Y")
    assert [row.label_source for row in read_manifest(out)] == ["accepted", "corrected", "model"]


def test_the_gradable_region_is_painted(grade, cones):
    grader = grade(out := cones())
    grader.press("G")
    grader.drag((10, 5), (10, 25), (10, 55))
    assert grader.sees("Cones 20")
    grader.press("N")
    gradable = read_mask(out / "b_gradable.png")
    assert not gradable[5:55, 10].any() and gradable[:, 20:].all()
    assert read_manifest(out)[1].label_source == "corrected"


@pytest.mark.parametrize("job", ["cones", "lesions"])
def test_a_second_class_is_drawn(grade, request, job):
    grader = grade(out := request.getfixturevalue(job)(classes="one; two"))
    grader.QTest.keyClick(grader.panel.classes, grader.Qt.Key.Key_Down)
    grader.press("P")
    grader.drag((55, 55))
    assert grader.sees("two: ")
    grader.press("N")
    if job == "cones":
        assert read_marks(out / "b_cones.csv", classes=["one", "two"]).classes.tolist() == [1] * 24 + [2]
    else:
        numbers = read_class_mask(out / "b_mask.png", ["one", "two"])
        assert (numbers[55, 55], (numbers == 1).sum()) == (2, 400)


def test_unsaved_edits_are_not_left_without_a_question(grade, lesions, tmp_path):
    lesions()
    grader = grade(tmp_path / "plain.csv")
    grader.press("P")
    grader.drag((55, 55))

    def choosing(name):
        return lambda box: box.button(getattr(box.StandardButton, name)).click()

    grader.answering(grader.window.close, choosing("Cancel"))
    assert grader.window.isVisible()
    grader.answering(lambda: grader.press("PageDown"), choosing("Save"))
    assert grader.row == "b"
    assert read_mask(tmp_path / "plain_review/a_mask.png")[55, 55]
    assert grader.viewer.layers["lesions"].mode == "paint"


def test_a_series_shows_both_images_and_the_previous_outline_in_register(grade, draft, cli, tmp_path):
    cli("simulate", "lesions", "--subjects", 1, "--visits", 3, "--kind", "geographic", "--out", tmp_path)
    out = draft(Lesions(), tmp_path, tmp_path / "out", lambda row: Lesions().read_label(load_acquisition(row)))
    write_image(out / "sim01_v02_probability.png", read_mask(out / "sim01_v02_mask.png"))
    grader = grade(out)
    assert grader.sees("Area")
    grader.panel._ahead[1].result()
    grader.press("Y")
    layers = grader.viewer.layers
    now, before = (layers[name].data > 0 for name in ("lesions", "previous visit"))
    assert before.sum() < now.sum() and (before & now).sum() > 0.99 * before.sum()
    assert layers["af"].data[now].mean() < 0.5 * layers["af"].data[~now].mean()
    assert layers["probability"].visible and grader.sees("Area")
    grader.look("series")
    grader.press("T")
    assert (layers["ir"].visible, layers["af"].visible) == (True, False)


def test_a_montage_of_100_000_cones_is_edited(grade, draft, tmp_path):
    points = np.indices((400, 250)).reshape(2, -1).T * 8 + np.random.default_rng(0).uniform(3, 5, (100_000, 2))
    write_image(tmp_path / "m.png", np.full((2000, 3200), 99, np.uint8))
    (tmp_path / "m.csv").write_text("confocal,um_per_px\nm.png,0.5")
    grader = grade(draft(Cones(), tmp_path / "m.csv", tmp_path / "out", lambda row: Prediction(points)))
    grader.viewer.scene.camera.zoom, grader.viewer.scene.camera.center = 8, (800, 800)
    assert grader.sees("Cones 100,000")
    grader.press("P")
    grader.drag((800, 800))
    assert grader.sees("Cones 100,001")
    grader.press("N")
    assert read_points(tmp_path / "out/m_cones.csv")[100_000] == pytest.approx((800, 800), abs=0.3)


def test_the_plug_in_opens_a_folder_in_any_viewer(screen, lesions):
    import napari
    from npe2 import PluginManifest
    from npe2.manifest.utils import import_python_name

    (command,) = PluginManifest.from_file(PACKAGE / "review/napari.yaml").contributions.commands
    viewer = napari.Viewer()
    opener = import_python_name(command.python_name)(viewer)
    viewer.window.add_dock_widget(opener)
    panel = opener.open(lesions() / "manifest.csv")
    assert viewer.layers["lesions"].data.sum() == 400
    panel.finish()
    viewer.close()


def test_the_command_opens_the_window_and_sums_up(screen, lesions, python):
    script = (
        "import sys, napari; from monai_retina.cli import main; from monai_retina.review.panel import Panel\n"
        "napari.run = lambda: napari.current_viewer().window._qt_window.findChild(Panel).accept()\n"
        "sys.exit(main() or 'torch' in sys.modules)"
    )
    result = python("-c", script, "review", out := lesions(), "--grader", "Ben")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "1 accepted, 2 not reviewed."), result.stderr
    assert ",Ben," in (out / "reviews.csv").read_text()
