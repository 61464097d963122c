"""Any table comes back from any dialect, and no bytes give an error that is not ours."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import pyxmc as px
from tests.cli.data.reading import assert_read_as, read

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.PyxmcWarning")
seeded = settings(derandomize=True, deadline=None, max_examples=150)

NUMBERS = st.floats(allow_nan=False) | st.integers(-(10**7), 10**7).map(lambda n: n / 1000)
LABELS = st.text('ab é,;"|#0', max_size=5).map(lambda text: f"k{text}z")
ROWS = st.lists(st.tuples(st.integers(-(10**9), 10**9), NUMBERS, LABELS), min_size=1, max_size=6)
PIECES = [
    *"xyg,,;\t| \n\n\r\"'.-+#$%019e:/[]{}\ufeff\u00a0\u200b²İ",
    *(
        "x,y\n",
        "sep=",
        "NA",
        "inf",
        "TRUE",
        "1,234",
        "1.234",
        "007",
        "Total",
        "2024-01-02",
        "1/2/2024",
        "9" * 400,
    ),
    *('{"x":', '"y":', "null", "true", '"NaN"', '"\\ud800"', "1e999", "[1,2]"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@seeded
@given(ROWS, st.data())
def test_a_table_is_read_rightly_or_refused_as_ambiguous(folder, rows, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    delimiter, comma, grouping = one_of(*",;\t|"), one_of(False, True), one_of("", ",")
    marks = str.maketrans(".,", ",.") if comma else {}
    names = data.draw(st.permutations("xyg"))[: one_of(1, 2, 3)]
    index, padding = one_of(False, True), [""] * one_of(0, 1)
    text = io.StringIO()
    text.write(
        one_of("", "A title, of x\n", f"Title{delimiter * 2}\n{delimiter * 2}\n", f"sep={delimiter}\n")
    )
    writer = csv.writer(
        text,
        delimiter=delimiter,
        quoting=one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        lineterminator=one_of("\n", "\r\n"),
    )
    writer.writerow([""] * index + [one_of(name, f" {name.upper()} ") for name in names] + padding)
    for number, (x, y, g) in enumerate(rows):
        cells = {"x": format(x, grouping).translate(marks), "y": format(y, grouping).translate(marks), "g": g}
        writer.writerow([number] * index + [cells[name] for name in names] + padding)
        text.write(one_of("", "\n"))
    content = text.getvalue().encode(one_of("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    expected = {name: [row["xyg".index(name)] for row in rows] for name in names}
    assert_read_as(read(folder / "data.csv", content, decimal="," if comma else "."), expected)
    # A point between thousands, with nothing to show it, cannot be told from a decimal point.
    if delimiter == ";" or not (comma and grouping):
        try:
            assert_read_as(read(folder / "data.csv", content), expected)
        except px.DataError as error:
            assert "Add one of the two" in str(error)


@seeded
@given(
    hnp.arrays(st.sampled_from([float, np.int32, bool]), hnp.array_shapes(min_dims=0, max_side=3)),
    st.booleans(),
)
def test_an_array_comes_back_from_json(folder, array, quoted):
    text = json.dumps({"x": array.tolist()})
    if quoted:
        text = text.replace("NaN", '"NaN"').replace("-Infinity", '"-Inf"').replace("Infinity", '"Inf"')
    assert_read_as(read(folder / "data.json", text), {"x": array})


@settings(seeded, max_examples=400)
@given(
    st.sampled_from(["", "x\n", "x,y\n", "x;g\n", '{"x":', '{"x":["']),
    st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=2), max_size=20),
    st.sampled_from(["", "}", '"]}']),
)
def test_no_content_gives_an_error_that_is_not_ours(folder, start, pieces, end):
    with suppress(px.DataError):
        assert read(folder / "data.txt", start.encode() + b"".join(pieces) + end.encode())
