import pytest

from monai_retina.errors import InputError
from monai_retina.files.cells import decimal_mark, parse_number


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        *(("0,45", "", 0.45), ("−2.5", "", -2.5), ("4.5E-01", "", 0.45), ("123,456", "", 123.456)),
        *(("1,234.5", "", 1234.5), ("1.234,5", "", 1234.5), ("1 234,5", "", 1234.5), ("1'234", "", 1234)),
        *(("1,234", ",", 1.234), ("1.234", ".", 1.234)),
    ],
)
def test_numbers(text, mark, value):
    assert parse_number(text, mark) == value


@pytest.mark.parametrize(("text", "mark"), [("1,234", ""), ("1.234", ""), ("1,234", "."), ("1.234", ",")])
def test_a_fraction_that_could_be_thousands_is_refused(text, mark):
    with pytest.raises(InputError, match="fraction or thousands"):
        parse_number(text, mark)


@pytest.mark.parametrize("text", ["5 um", "inf", "1e999", "1_0", "1,2,3", "#DIV/0!"])
def test_not_numbers(text):
    with pytest.raises(InputError, match="not a number"):
        parse_number(text)


def test_other_cells_settle_the_decimal_mark():
    assert [decimal_mark(cells) for cells in (["1,234", "0,5"], ["1.234", "7"], ["0.5", "0,5"])] == [",", "", ""]
