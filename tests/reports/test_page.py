import math

import cv2
import numpy as np
import pytest

from monai_retina.reports import Section, Table, Text, embed, read_section, shrink, to_rgb, write_report
from monai_retina.reports.blocks import MAX_TABLE_ROWS
from monai_retina.reports.wording import full_title, show


def page_of(folder, *blocks):
    write_report(folder / "report.html", "Title", [Section("Heading", blocks)])
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("column", "title"),
    [
        ("bound_density_per_mm2", "Bound density (per mm²)"),
        ("nnd_um", "Nearest-neighbour distance (µm)"),
        ("rate_mm2_per_day", "Rate (mm²/day)"),
        ("um_per_px", "Scale (µm/px)"),
        ("Dice of run_mm2", "Dice of run_mm2"),
    ],
)
def test_columns_get_titles_with_units(column, title):
    assert full_title(column) == title


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (46188.02, "46,188"),
        (0.95148, "0.9515"),
        (np.int64(1200), "1,200"),
        (math.nan, "–"),
        ("007", "007"),
        (-0.0, "0"),
    ],
)
def test_values_are_shown_readably(value, text):
    assert show(value) == text


def test_a_small_lesion_beside_a_large_one_is_not_rounded_to_nothing(tmp_path):
    assert ">0.004<" in page_of(tmp_path, Table([{"area_mm2": 12.5}, {"area_mm2": 0.004}]))


def test_a_table_hides_empty_columns_and_says_when_it_is_cut(tmp_path):
    rows = [{"id": f"r{index}", "area_px": index, "area_mm2": math.nan} for index in range(MAX_TABLE_ROWS + 1)]
    page = page_of(tmp_path, Table(rows, file="all.csv"))
    assert page.count("<td>r") == MAX_TABLE_ROWS
    assert "All are in all.csv" in page
    assert "mm²" not in page


def test_a_report_becomes_a_section_of_another(tmp_path):
    page_of(tmp_path / "inner", Text("a </main> b"))
    write_report(tmp_path / "report.html", "Outer", [read_section(tmp_path / "inner", "First job")])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "a &lt;/main&gt; b" in page
    assert page.count("<main>") == page.count("</main>") == page.count("<script>") == 1


def test_pictures_keep_their_colours_and_shape():
    assert to_rgb(np.array([[-1, 0.2, 2]]))[0].tolist() == [[0] * 3, [51] * 3, [255] * 3]
    assert shrink(np.zeros((100, 400), np.uint8), 200).shape == (50, 200)
    picture = embed(np.full((1000, 2000, 3), (255, 0, 0), np.uint8))
    decoded = cv2.imdecode(np.frombuffer(picture.data, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert decoded.shape[1] == 2 * decoded.shape[0] < 2000
    assert decoded[5, 5] == pytest.approx([255, 0, 0], abs=2)
