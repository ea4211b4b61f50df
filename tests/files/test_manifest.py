import datetime
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.errors import InputError
from monai_retina.files.manifest import Row, read_manifest, write_manifest
from monai_retina.files.tables import write_table


@pytest.fixture
def read(tmp_path):
    def read_text(text, modalities=()):
        (tmp_path / "m.csv").write_bytes(text.encode())
        return read_manifest(tmp_path / "m.csv", modalities)

    return read_text


def unplaced(rows):
    return [replace(row, manifest=None, line=0) for row in rows]


@pytest.fixture
def expected(tmp_path):
    images = {"af": tmp_path / "é" / "a #1, b.png"}
    return [Row("a", images, "007", "OD", datetime.date(2024, 2, 1), um_per_px=5.75, extra={"Arm": "sham"})]


@pytest.mark.parametrize(
    "text",
    [
        'id,subject,eye,date,af,um_per_px,Arm\na,007,OD,2024-02-01,"é/a #1, b.png",5.75,sham\n',
        "\ufeffID;Subject;Eye;Date;AF;µm per px;Arm\r\na;007;R;01.02.2024;é\\a #1, b.png;5,750;sham\r\n;;;;;;\r\n",
        "ir and af by id subject eye date label origin roi\n\nid\tPatient\teye\tdate\tFAF\tum/px\tArm\tlabel\n"
        " a \t007\tright\t1 Feb 2024\t./é/a #1, b.png\t5.750\tsham\tNA\n",
        '"","id","subject","eye","date","af","um_per_px","Arm"\n"1","a","007","od",20240201,"é/a #1, b.png",5.75,sham',
    ],
)
def test_manifests_as_people_save_them(read, expected, text):
    assert unplaced(read(text)) == expected


def test_a_workbook(tmp_path, expected):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this study"])
    sheet = book.create_sheet()
    for cells in (["Study"], [], ["id", "subject", "eye", "date", "af", "um_per_px", "Arm"]):
        sheet.append(cells)
    sheet.append(["a", 7, "OD", datetime.datetime(2024, 2, 1), "é/a #1, b.png", 5.75, "sham"])
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    rows = read_manifest(tmp_path / "m.xlsx")
    assert (unplaced(rows), rows[0].line) == (expected, 4)


def test_modalities_come_in_a_fixed_order_then_the_files(read, tmp_path):
    (tmp_path / "o.png").touch()
    (row,) = read("oct,was,Split image,raw,confocal,af\no.png,n.png,s.tif,0001,c.tif,\n", ["raw"])
    assert (list(row.images), row.id, row.extra) == (["confocal", "split", "oct", "raw"], "c", {"was": "n.png"})


def test_both_ways_of_giving_the_scale(read):
    rows = read(
        "split,um_per_px,px_per_degree,axial_length_mm\na.tif,,600,24\nb.tif,,600,26\nc.tif,0.48,600,24\nd.tif,,600,"
    )
    assert [row.um_per_px for row in rows] == [pytest.approx(0.485), pytest.approx(0.5254, abs=1e-4), 0.48, None]


def test_a_corrected_axial_length_counts_in_a_manifest_that_we_wrote(read, tmp_path):
    write_manifest(tmp_path / "out.csv", read("split,px_per_degree,axial_length_mm\na.tif,600,24"))
    (row,) = read((tmp_path / "out.csv").read_text().replace(",24", ",24.5"))
    assert (row.um_per_px, row.scale_source) == (pytest.approx(0.485 * 24.5 / 24), "px_per_degree")


def test_two_typed_scales_that_nearly_agree_are_flagged(read):
    rows = read("split,um_per_px,px_per_degree,axial_length_mm\na.tif,0.485,600,24\nb.tif,0.485,600,24.5")
    assert [(row.um_per_px, len(row.flags), row.problems) for row in rows] == [(0.485, 0, ()), (0.485, 1, ())]


@pytest.mark.parametrize(
    ("column", "file"),
    [("label_2", "b.png"), ("Grader B", "b.png"), ("maskJS", "b.png"), ("js", "a_mask.png"), ("js", "masks/a.png")],
)
def test_a_second_graders_masks_are_no_modality(read, tmp_path, column, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    (row,) = read(f"af,label,{column}\na.png,l.png,{file}")
    assert (list(row.images), row.extra) == (["af"], {column: file})


def test_coordinates_need_no_image_unless_one_is_named_in_an_unknown_column(read):
    (row,) = read("label,um_per_px\na.csv,0.5")
    assert (row.id, row.images, row.problems) == ("a", {}, ())
    with pytest.raises(InputError, match="no column of images"):
        read("label,picture\na.csv,gone.png")


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("date", "01/02/2024", "ambiguous"),
        ("date", "2171-12-02", "in the future"),
        ("um_per_px,px_per_degree,axial_length_mm", "0.547,532,29", "two scales disagree"),
        ("exif_view", "up", "neither upright nor stored"),
        ("eye", "OU", "not an eye"),
        ("origin", "2", "neither 0 nor 1"),
        ("um_per_px", "5,75", "3 cells, but the header has 2"),
        ("um_per_px,note", "5,75,", "4 cells, but the header has 3"),
        ("um_per_px", "5 um", "`um_per_px`, '5 um' is not a number"),
        ("px_per_degree,axial_length_mm", "600,2.4", "eyes are 14 to 40 mm"),
        ("fovea_x,fovea_y", "3,", "Give both"),
        ("label,label_on", "l.png,af", "not one of this row's images"),
        ("note", '"\nlost.png,"', "stray quotation mark"),
    ],
)
def test_a_bad_cell_spoils_only_its_row(read, columns, cells, message):
    bad, good = read(f"ir,{columns}\na.png,{cells}\nb.png\n")
    assert message in " ".join(bad.problems)
    assert not good.problems
    assert str(bad.error("Why.")).endswith("m.csv, line 2 (a): Why.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column of images"),
        ("id,label\na,b.png", "no column of images"),
        ("id,ir\n", "no rows"),
        ("ir,IR\na.png,b.png", "two `ir` columns"),
        ("ir,mask\na.png,b.png", "`mask` looks like `label`"),
        ("ir,lable\na.png,b.png", "`lable` looks like `label`"),
        ("ir,mm_per_px\na.png,0.01", "looks like `um_per_px`"),
        ("ir,Pixel size (mm)\na.png,11", "looks like `um_per_px`"),
        ("ir,subjet\na.png,1", "looks like `subject`"),
    ],
)
def test_an_unusable_manifest_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_users_own_columns_are_not_taken_for_slips(read):
    own = ["age", "site", "data", "original", "eccentricity", "grader", "label_2", "visit", "sex", "notes"]
    assert list(read(f"ir,label,{','.join(own)}\na.png")[0].extra) == own


def test_repeated_file_names_take_their_folders(read):
    assert [row.id for row in read("af\np1/v1/af.png\np1/v2/af.png\np2/b.png")] == ["p1_v1_af", "p1_v2_af", "b"]


@pytest.mark.parametrize("bad", ["../x", "a\\b", "C:x", "..", "NUL", "com1.x", "<b>", "x" * 200, "OK", "ok"])
def test_an_unsafe_or_repeated_id_fails_its_own_row(read, bad):
    rows = read(f"id,ir\nok,a.png\n{bad},b.png\na_b,c.png\n")
    assert [bool(row.problems) for row in rows] == [False, True, False]
    assert (rows[0].id, rows[2].id) == ("ok", "a_b")


@given(st.lists(st.text("aA./\\:_2é=", max_size=3), min_size=1))
def test_ids_always_name_distinct_files_in_the_folder(tmp_path_factory, ids):
    folder = tmp_path_factory.getbasetemp()
    write_table(folder / "ids.csv", [{"id": row_id, "ir": "a.png"} for row_id in ids])
    names = [row.id for row in read_manifest(folder / "ids.csv")]
    assert len({name.casefold() for name in names}) == len(ids)
    assert all((folder / name).resolve().parent == folder and not set(name) & set("\\:") for name in names)


@given(
    st.text("=-@' ,;\"é1", min_size=1).map(lambda text: f"{text}x".strip()),
    st.none() | st.floats(0.1, 50),
    st.none() | st.tuples(st.floats(0, 2000), st.floats(0, 2000)),
    st.none() | st.dates(datetime.date(1990, 1, 1), datetime.date(2025, 1, 1)),
)
def test_a_written_manifest_reads_back(tmp_path_factory, text, um_per_px, fovea, date):
    folder, name = tmp_path_factory.getbasetemp(), text.replace('"', "")
    images = {"oct": folder / "out" / f"{name}.png", "red": folder / "b.png"}
    full = Row(name, images, text, "OS", date, folder / "l.png", folder / "r.png", folder / "k.csv", "red", 0, True)
    rows = [
        Row("first", {"red": folder / "b.png"}),
        replace(full, um_per_px=um_per_px, fovea=fovea, label_source="user"),
    ]
    rows = [replace(row, extra={"arm": text}) for row in rows]
    write_manifest(folder / "out" / "m.csv", rows)
    again = read_manifest(folder / "out" / "m.csv", ["oct", "red"])
    assert unplaced(again) == rows
    assert list(again[1].images) == ["oct", "red"]
    assert b",../b.png" in (folder / "out" / "m.csv").read_bytes()
