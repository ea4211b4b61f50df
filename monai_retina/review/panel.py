"""The dock beside the canvas: the list of rows, the running figure, and the grader's keys."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from napari import Viewer
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtGui import QColor, QKeySequence, QShortcut
from qtpy.QtWidgets import (
    QComboBox,
    QGridLayout,
    QInputDialog,
    QLabel,
    QListWidget,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from monai_retina.errors import InputError, explain
from monai_retina.files.messages import without_folders
from monai_retina.reports.wording import is_empty, show, title_and_unit
from monai_retina.review.editors import EDITORS
from monai_retina.review.layers import Layers
from monai_retina.review.pages import Answer, Page
from monai_retina.review.session import Session

REASONS = ("poor image quality", "the border cannot be seen", "wrong eye, field or modality")
_SECOND_TOOLS = {"cones": "Not gradable", "lesions": "Grow a region"}
_TICK_MS = 100


class Panel(QWidget):
    """The next row is loaded, and the figure worked out, on other threads.

    Attributes:
        page: The open row, at `index` in the session's. None if it would not load.
    """

    def __init__(self, viewer: Viewer, session: Session) -> None:
        super().__init__()
        self.viewer, self.session = viewer, session
        self.editor = EDITORS[session.task.name](Layers(viewer), self._note_edit)
        self.index = 0
        self.page: Page | None = None
        self._threads = ThreadPoolExecutor(2)
        self._ahead: dict[int, Future[Page]] = {}
        self._measuring: tuple[Page, Future] | None = None
        self._is_stale = False
        self._lay_out()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._update_figure)
        self._timer.start(_TICK_MS)
        self.open_row(0)

    def open_row(self, index: int) -> None:
        self.index, self.page, row = index, None, self.session.rows[index]
        self.rows.setCurrentRow(index)
        self.figure.clear()
        ahead, self._ahead = self._ahead.get(index), {}
        try:
            page = ahead.result() if ahead else self.session.load(index)
        except (InputError, MemoryError) as error:
            self.editor.layers.begin()
            self.editor.layers.end()
            notes = [without_folders(explain(error), [row])]
        else:
            self.editor.show(page, page.previous_mask(self.session.rows))
            self.page, self._is_stale, notes = page, True, page.notes
        self.title.setText("\n".join(filter(None, [self._entry(index), *notes])))
        self._show_progress()
        if (following := self._following()) is not None:
            self._ahead = {following: self._threads.submit(self.session.load, following)}

    def accept(self) -> None:
        """Any edits are saved too, as a correction."""
        if self._decide():
            self._move_on()

    def save(self) -> None:
        """An untouched draft is not saved, so that none becomes the truth by a mere move to the next row."""
        if self._has_edits():
            self.accept()
        elif (following := self._following()) is not None:
            self.open_row(following)
            self.message.setText(f"Nothing was changed, so nothing was decided. {self.message.text()}")

    def mark_ungradable(self) -> None:
        reason, is_given = QInputDialog.getItem(self, "Ungradable", "Why can it not be graded?", REASONS)
        if is_given and not reason.strip():
            self.message.setText("Nothing was saved: an ungradable row needs a reason.")
        elif is_given and self._decide(reason.strip()):
            self._move_on()

    def go_to(self, index: int) -> None:
        if index != self.index and 0 <= index < len(self.session.rows) and self.may_leave():
            self.open_row(index)
        self.rows.setCurrentRow(self.index)

    def may_leave(self) -> bool:
        """Ask about any unsaved edits."""
        if not self._has_edits():
            return True
        buttons = QMessageBox.StandardButton
        question = f"Save the changes to {self.session.rows[self.index].id}?"
        choice = QMessageBox.question(
            self, "Review", question, buttons.Save | buttons.Discard | buttons.Cancel, buttons.Save
        )
        return self._decide() if choice == buttons.Save else choice == buttons.Discard

    def finish(self) -> None:
        """Free the folder, and take no more decisions."""
        self.page = None
        self._timer.stop()
        self._threads.shutdown(cancel_futures=True)
        self.session.close()
        self.setEnabled(False)

    def showEvent(self, event: Any) -> None:
        self.window().installEventFilter(self)
        super().showEvent(event)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Close and not self.may_leave():
            event.ignore()
            return True
        return False

    def _has_edits(self) -> bool:
        return self.page is not None and self.page.is_edited(self.editor.answer())

    def _decide(self, ungradable: str = "") -> bool:
        """Whether the decision was saved. If not, the edits stay on the screen."""
        try:
            if self.page:
                self.session.decide(self.page, self.editor.answer(), ungradable=ungradable)
            elif ungradable:
                self.session.give_up(self.session.rows[self.index], ungradable)
            else:
                raise InputError("This row does not load. Mend its files, or mark it ungradable.")
        except (InputError, OSError, MemoryError) as error:
            QMessageBox.warning(self, "Not saved", explain(error))
            return False
        self.page = None
        self._list(self.index)
        return True

    def _following(self) -> int | None:
        awaiting = self.session.next_awaiting(self.index)
        is_browsing = awaiting is None and self.index + 1 < len(self.session.rows)
        return self.index + 1 if is_browsing else awaiting

    def _move_on(self) -> None:
        awaiting = self.session.next_awaiting(self.index)
        self.open_row(self.index if awaiting is None else awaiting)

    def _note_edit(self) -> None:
        self._is_stale = True

    def _update_figure(self) -> None:
        if self._measuring and self._measuring[1].done():
            (page, future), self._measuring = self._measuring, None
            if page is self.page:
                error = future.exception()
                self.figure.setText(explain(error) if error else future.result())
        if self._is_stale and self.page and not self._measuring:
            self._is_stale = False
            self._measuring = self.page, self._threads.submit(_figure_text, self.page, self.editor.answer())
        self.figure.setEnabled(not self._measuring)  # Greyed while it lags behind the edits.

    def _entry(self, index: int) -> str:
        row = self.session.rows[index]
        state = self.session.state(row) or ("doubtful" if row.doubt else "")
        return " · ".join(filter(None, [row.id, state, self.session.reason(row)]))

    def _list(self, index: int) -> None:
        row, item = self.session.rows[index], self.rows.item(index)
        item.setText(self._entry(index))
        if self.session.state(row) or row.doubt:
            item.setForeground(QColor("#7fd6a0" if self.session.state(row) else "#ffb454"))

    def _show_progress(self) -> None:
        done, total = sum(bool(self.session.state(row)) for row in self.session.rows), len(self.session.rows)
        ending = " All is saved: you can close the window." if done == total else ""
        self.message.setText(f"{done:,} of {total:,} reviewed.{ending}")

    def _choose_class(self, index: int) -> None:
        self.editor.class_number = index + 1
        self._with_page(self.editor.take_up)()

    def _with_page(self, action: Callable[[], None]) -> Callable[[], None]:
        return lambda: action() if self.page else None

    def _lay_out(self) -> None:
        self.rows, self.title, self.figure, self.message = QListWidget(), QLabel(), QLabel(), QLabel()
        self.rows.addItems([""] * len(self.session.rows))
        for index in range(len(self.session.rows)):
            self._list(index)
        self.rows.setWordWrap(True)
        self.rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The keys stay napari's.
        self.rows.clicked.connect(lambda place: self.go_to(place.row()))
        for label in (self.title, self.figure, self.message):
            label.setTextFormat(Qt.TextFormat.PlainText)
            label.setWordWrap(True)
        self.figure.setStyleSheet("font-size: 16px; font-weight: bold")
        self.classes = QComboBox()
        self.classes.addItems(self.session.rows[0].classes)
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.classes.activated.connect(self._choose_class)
        layout = QVBoxLayout(self)
        for widget in (self.title, self.figure, *([self.classes] if self.classes.count() else [])):
            layout.addWidget(widget)
        layout.addLayout(self._buttons())
        layout.addWidget(self.rows, stretch=1)
        layout.addWidget(self.message)
        self.setMinimumWidth(320)

    def _buttons(self) -> QGridLayout:
        actions = [
            ("Y", "Accept", self.accept),
            ("N", "Save and next", self.save),
            ("U", "Ungradable", self.mark_ungradable),
            ("G", _SECOND_TOOLS[self.session.task.name], self._with_page(self.editor.second_tool)),
            ("T", "Other image", self._with_page(self.editor.switch_image)),
            ("O", "Place the fovea", self._with_page(self.editor.place_fovea)),
            ("PgUp", "Row above", lambda: self.go_to(self.index - 1)),
            ("PgDown", "Row below", lambda: self.go_to(self.index + 1)),
        ]
        grid = QGridLayout()
        for place, (key, name, action) in enumerate(actions):
            button = QPushButton(f"{name} ({key})")
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.clicked.connect(lambda _=False, action=action: action())
            shortcut = QShortcut(QKeySequence(key), self)
            shortcut.setAutoRepeat(False)  # A key that is held down must not accept rows unseen.
            shortcut.activated.connect(action)
            grid.addWidget(button, *divmod(place, 2))
        return grid


def _figure_text(page: Page, answer: Answer) -> str:
    lines = []
    for class_name, own in page.measures(answer).items():
        names = [page.figure_name, page.task.amount_columns[0], "gradable_percent"]
        for name in dict.fromkeys(name for name in names if not is_empty(own.get(name))):
            title, unit = title_and_unit(name)
            lines.append(f"{class_name}{': ' if class_name else ''}{title} {show(own[name])} {unit}".strip())
    return "\n".join([*lines, "(edited)"] if page.is_edited(answer) else lines)
