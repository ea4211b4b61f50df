import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.errors import InputError
from monai_retina.files.tables import read_table, write_table

TEXT = st.text("=+-@'\",;\t\n 1aé#<").map(str.strip)


@given(st.lists(TEXT, min_size=1, max_size=5))
def test_any_text_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    rows = [{"id": "a", "note": text} for text in texts]
    write_table(path, rows)
    assert read_table(path).records() == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("note", ["30°", "30° field; déjà vu", "Müller", "µm", "±5° – mm²", "Søren Ñuñez"])
def test_text_as_excel_saves_it(tmp_path, encoding, note):
    (tmp_path / "a.csv").write_bytes(f"id,ir,notes\r\nr0,a.png,{note}\r\n".encode(encoding))
    assert read_table(tmp_path / "a.csv").records() == [{"id": "r0", "ir": "a.png", "notes": note}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@given(st.lists(st.sampled_from(["°", "µm", "±", "mm²", "–", "“a”", "Ø", "ß", "×", "€5", "½", "ÄÖÜ"]), min_size=1))
def test_symbols_never_change_the_encoding(tmp_path_factory, encoding, words):
    path = tmp_path_factory.getbasetemp() / "symbols.csv"
    path.write_bytes(f"id,notes\nr0,{' '.join(words)}\n".encode(encoding))
    assert read_table(path).records() == [{"id": "r0", "notes": " ".join(words)}]


def test_a_table_past_the_limit_is_refused_unparsed(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"x,y\n" + b"1,2\n" * 200_001)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 200,000 rows"):
        read_table(tmp_path / "a.csv", max_rows=200_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15_000_000


def test_empty_rows_do_not_count_towards_the_limit(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"x,y\r\n1,2\r\n3,4\r\n" + b",\r\n" * 9)
    assert len(read_table(tmp_path / "a.csv", max_rows=2).rest) == 2


def test_formulas_are_defused_and_undefined_values_are_empty(tmp_path):
    rows = [{"id": "=1+1", "a": -1.5, "b": np.float32("nan")}, {"id": "@x", "a": "-2", "c": np.float32(0.1)}]
    write_table(tmp_path / "a.csv", rows)
    assert (tmp_path / "a.csv").read_bytes() == b"id,a,b,c\n'=1+1,-1.5,,\n'@x,-2,,0.1\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504), r"Excel 97–2003 workbook \(.xls\)"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x81", "not text"),
        ("a.csv", b"1,1\n2,2\n3,3", "limit of 2 rows"),
        ("a.csv", b'id,note\na,"open\nb,\n', "line 2 is never closed"),
        ("a.csv", b"id\n1\n2\n3\n", "limit of 2 rows"),
        ("a.xlsx", b"PK", "not a readable Excel workbook"),
    ],
)
def test_unreadable_tables_say_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, max_rows=2)
