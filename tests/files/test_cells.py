import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.errors import InputError
from monai_retina.files.cells import day_comes_first, decimal_mark, parse_date, parse_number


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


SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%Y-%m-%d 23:59:00"]
DATES = st.dates(datetime.date(1980, 1, 1), datetime.date(2060, 1, 1))


@given(DATES, st.sampled_from(SPELLINGS))
def test_clear_dates(date, spelling):
    assert parse_date(date.strftime(spelling)) == date


@given(DATES, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"]))
def test_a_date_is_right_or_refused_as_ambiguous(date, spelling):
    if date.day > 12 or date.day == date.month:
        assert parse_date(date.strftime(spelling)) == date
    else:
        with pytest.raises(InputError, match="ambiguous"):
            parse_date(date.strftime(spelling))


def test_a_column_proves_its_order_unless_it_mixes_both():
    assert parse_date("01/02/2024", day_comes_first(["17/01/2024"])) == datetime.date(2024, 2, 1)
    assert parse_date("01/02/2024", day_comes_first(["01/17/2024"])) == datetime.date(2024, 1, 2)
    assert day_comes_first(["17/01/2024", "01/17/2024"]) is None


@pytest.mark.parametrize("text", ["2024-02-30", "13/14/2024", "01/02/24", "43835", "Jan 2024", "2024"])
def test_not_dates(text):
    with pytest.raises(InputError, match="year-month-day"):
        parse_date(text)
