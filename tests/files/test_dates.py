import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.errors import InputError
from monai_retina.files.dates import DateColumn, parse_date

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


@pytest.mark.parametrize("mark", "./-")
@pytest.mark.parametrize(("proof", "month"), [("17/01/2024", 2), ("01/17/2024", 1), ("01.17.2024 10:30", 1)])
def test_a_column_proves_its_order(mark, proof, month):
    assert DateColumn([proof]).parse(f"01{mark}02{mark}2024").month == month


@pytest.mark.parametrize("text", ["17.01.2024", "01.17.2024", "01.02.2024"])
def test_a_column_in_both_orders_is_refused(text):
    column = DateColumn(["17.01.2024", "01.17.2024"])
    assert column.parse("2024-02-01") == datetime.date(2024, 2, 1)
    with pytest.raises(InputError, match="has the day first"):
        column.parse(text)


def test_dates_that_excel_converted_in_its_own_order_are_refused():
    assert DateColumn(["17/01/2024", "2024-01-02", "2024-01-20"], in_workbook=True).parse("2024-01-02").day == 2
    with pytest.raises(InputError, match="may have swapped"):
        DateColumn(["17/01/2024", "2024-01-02"], in_workbook=True).parse("2024-01-02")


@pytest.mark.parametrize("text", ["2024-02-30", "13/14/2024", "01/02/24", "43835", "Jan 2024", "2024"])
def test_not_dates(text):
    with pytest.raises(InputError, match="year-month-day"):
        parse_date(text)
