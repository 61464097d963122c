"""What a column's cells become, and what is said where they could be read in two ways."""

import numpy as np
import pytest

import pyxmc as px
from tests.cli.data.reading import assert_read_as, read

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def column(tmp_path):
    def read_cells(cells, delimiter=",", beside="a", **settings):
        rows = [f'"{cell}"{delimiter}"{beside}"' for cell in cells]
        return read(tmp_path / "data.csv", "\n".join([f"x{delimiter}other", *rows]), **settings)

    return read_cells


def days(*texts):
    return np.array(texts, "M8[us]")


@pytest.mark.parametrize(
    "cells, how, values",
    [
        (["1", "", "NA", "n/a", "#N/A", "NULL", ".", "nan"], {}, [1] + [np.nan] * 7),
        (["1", "-999", "-999.0", "x"], {"missing": ("-999", "x")}, [1] + [np.nan] * 3),
        (["2.50", "-99.90", "1e+20"], {"missing": ("-99.9", "1e20")}, [2.5, np.nan, np.nan]),
        (["2,5", "-99,9"], {"delimiter": ";", "missing": ("-99.9",)}, [2.5, np.nan]),
        (["+1", "-Inf", ".5", "2.", "1e-3"], {}, [1, -np.inf, 0.5, 2, 0.001]),
        (["1'234'567", "12,34,567", "1 000"], {}, [1234567, 1234567, 1000]),
        (["1.234", "2.500"], {}, [1.234, 2.5]),
        (["1,234", "0,5"], {"delimiter": ";"}, [1.234, 0.5]),
        (["1,234"], {"delimiter": ";", "beside": "0,5"}, [1.234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["TRUE", "false", "WAHR"], {}, [True, False, True]),
        (["TRUE", "NA"], {}, [1, np.nan]),
        (["yes", "no"], {}, ["yes", "no"]),
        (["Yes", "no", "TRUE"], {"numbers": ("x",)}, [1, 0, 1]),
        (["007", "101"], {}, ["007", "101"]),
        (["007", "101"], {"numbers": ("x",)}, [7, 101]),
        (["9007199254740993", "9007199254740992"], {}, ["9007199254740993", "9007199254740992"]),
        (["1.1", "1.10", "NA"], {"labels": ("x",)}, ["1.1", "1.10", "NA"]),
        (["None", "drug", "1", "dose"], {}, ["None", "drug", "1", "dose"]),
        (["a", "", "NA"], {"missing": ("NA",)}, np.array(["a", None, None])),
        (["2024-01-02", "", "2024-01-02T03:00+01:00"], {}, days("2024-01-02", "NaT", "2024-01-02T02")),
        (["01.02.2024", "13.02.2024"], {}, days("2024-02-01", "2024-02-13")),
        (["1/2/2024 1:30 PM", "1/13/2024 9:00 AM"], {}, days("2024-01-02T13:30", "2024-01-13T09")),
        (["2 Jan 2024"], {}, days("2024-01-02")),
        (["01/02/24"], {"date_format": "%d/%m/%y"}, days("2024-02-01")),
    ],
)
def test_cells_get_their_values(cells, how, values, column):
    assert_read_as(column(cells, **how), {"x": values})


@pytest.mark.parametrize(
    "cells, how, message",
    [
        (["7", "1,234"], {}, "'1,234' on line 3, which is 1234 with --decimal point, and 1.234 with"),
        (["1.234"], {"delimiter": ";"}, "'1.234' on line 2.*--decimal comma"),
        (["1.234"], {"beside": "1,2"}, "'1.234' on line 2.*--decimal comma"),
        (["1,5", "2.5"], {}, "'1,5' on line 2.*'2.5' on line 3"),
        (["1,5"], {"decimal": "."}, "'1,5' on line 2, which is not a number"),
        (["1", "2", "<0.1"], {}, "'<0.1' on line 4.*--missing '<0.1'.*--labels x"),
        (["1", "1_000"], {}, "'1_000' on line 3"),
        (["5%", "10%"], {}, "'5%' on line 2"),
        (["$5", "5 €"], {}, "one currency"),
        (["1e999"], {}, "too large"),
        (["NO", "NA"], {}, "'NA' on line 3, which may be a label or a missing value"),
        (["01/02/2024"], {}, "2024-02-01 with --date-format '%d/%m/%Y', and 2024-01-02"),
        (["13/01/2024", "01/13/2024"], {}, "'01/13/2024' on line 3, which is not a date"),
        (["01/02/24"], {}, "--date-format"),
        (["1"], {"labels": ("z",)}, "--labels z is not among"),
        (["1"], {"encoding": "nonsense"}, "--encoding nonsense"),
    ],
)
def test_doubt_is_refused_with_the_line_the_value_and_the_fix(cells, how, message, column):
    with pytest.raises(px.DataError, match=message):
        column(cells, **how)


@pytest.mark.parametrize(
    "cells, how, values, message",
    [
        (["1,200", "870"], {"beside": "0.5"}, [1200, 870], "'1,200' on line 2, which is read as 1200"),
        (["1.234", "1,234"], {"beside": "0.5"}, [1.234, 1234], "read as 1234"),
        (["0,5", "1.234"], {"delimiter": ";"}, [0.5, 1234], "read as 1234"),
        (["1.234"], {"delimiter": "\t"}, [1.234], "read as 1.234"),
        (["Cass", "cass"], {}, ["Cass", "cass"], "'cass' on line 3, and 'Cass'"),
        (["007", "7"], {}, ["007", "7"], "two labels"),
    ],
)
def test_a_likely_reading_is_announced(cells, how, values, message, column):
    with pytest.warns(px.PyxmcWarning, match=message):
        assert_read_as(column(cells, **how), {"x": values})
