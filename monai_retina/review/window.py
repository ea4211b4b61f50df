"""The two ways into a review: a window of its own, and napari's Plugins menu."""

from pathlib import Path

import napari
from qtpy.QtWidgets import QFileDialog, QMessageBox, QPushButton, QVBoxLayout, QWidget

from monai_retina.errors import InputError
from monai_retina.review.opening import review_folder
from monai_retina.review.panel import Panel
from monai_retina.review.session import Session, login_name


def open_window(session: Session) -> Panel:
    viewer = napari.Viewer(title=f"monai-retina: {session.folder.name}, graded by {session.grader}")
    panel = Panel(viewer, session)
    viewer.window.add_dock_widget(panel, name="Review", area="right", add_vertical_stretch=False)
    return panel


def run_window(session: Session) -> None:
    """Return when the grader has closed it."""
    panel = open_window(session)
    panel.window().showMaximized()
    napari.run()


class Opener(QWidget):
    """The plug-in's widget: a button that asks for a manifest, and then gives way to the panel."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.button = QPushButton("Open a manifest, or a result's manifest.csv")
        self.button.clicked.connect(self._ask)
        self._layout = QVBoxLayout(self)
        self._layout.addWidget(self.button)

    def open(self, path: Path) -> Panel:
        session = Session(review_folder(path), login_name())
        self.destroyed.connect(lambda: session.close())
        panel = Panel(self.viewer, session)
        self._layout.addWidget(panel)
        self.button.hide()
        return panel

    def _ask(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Review", filter="Tables (*.csv *.tsv *.txt *.xlsx)")[0]:
            try:
                self.open(Path(name))
            except InputError as error:
                QMessageBox.warning(self, "Review", str(error))
