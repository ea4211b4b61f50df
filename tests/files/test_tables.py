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


def test_formulas_are_defused_and_undefined_values_are_empty(tmp_path):
    rows = [{"id": "=1+1", "a": -1.5, "b": np.float32("nan")}, {"id": "@x", "a": "-2", "c": np.float32(0.1)}]
    write_table(tmp_path / "a.csv", rows)
    assert (tmp_path / "a.csv").read_bytes() == b"id,a,b,c\n'=1+1,-1.5,,\n'@x,-2,,0.1\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id\né".encode("cp1252"), "CSV UTF-8"),
        ("a.csv", "id\na".encode("utf-16"), "CSV UTF-8"),
        ("a.csv", b'id,note\na,"open\nb,\n', "line 2 is never closed"),
        ("a.csv", b"id\n1\n2\n3\n", "limit of 2 rows"),
        ("a.xlsx", b"PK", "not a readable Excel workbook"),
    ],
)
def test_unreadable_tables_say_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, max_rows=2)
