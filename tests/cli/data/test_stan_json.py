"""JSON in Stan's layout, and lists of records."""

import numpy as np
import pytest

import pyxmc as px
from tests.cli.data.reading import assert_read_as, read


@pytest.mark.parametrize(
    "content, values",
    [
        ('{"x": 3, "Y": [[1, 2.5], [3, 4]], "unused": {}}', {"x": 3, "y": [[1, 2.5], [3, 4]]}),
        (
            '{"x": ["NaN", "-Inf", 1.234], "y": [NaN, null, Infinity]}',
            {"x": [np.nan, -np.inf, 1.234], "y": [np.nan, np.nan, np.inf]},
        ),
        (
            '{"x": [], "y": [[], []], "g": "none"}',
            {"x": np.zeros(0, int), "y": np.zeros((2, 0), int), "g": "none"},
        ),
        (
            '{"x": [true, false], "y": ["1.5", "NA"], "g": ["007", "1"]}',
            {"x": [True, False], "y": [1.5, np.nan], "g": ["007", "1"]},
        ),
        ('[{"x": 1, "y": 2}, {"x": 3}]', {"x": [1, 3], "y": [2, np.nan]}),
        ('{"x": [1]}'.encode("utf-16"), {"x": [1]}),
    ],
)
@pytest.mark.parametrize("name", ["data.json", "data.txt"])
def test_values_keep_their_shape_and_type(content, values, name, tmp_path):
    assert_read_as(read(tmp_path / name, content), values)


def test_a_whole_number_is_pythons_so_that_it_can_be_a_shape(tmp_path):
    assert type(read(tmp_path / "data.json", '{"x": 8}')["x"]) is int


@pytest.mark.parametrize(
    "content, message",
    [
        ('{"x": [1,\n2,]}', "not valid JSON at line 2"),
        ('{"x": [1, 2', "its end"),
        ("[1, 2]", "one object"),
        ('{"x": 1, "x": 2}', "key 'x' twice"),
        ('{"x": [[1, 2], [3]]}', r"list of 2 at index \[0\], but a list of 1 at index \[1\]"),
        ('{"x": [[1, 2], [3, "four"]]}', r"'four' at index \[1, 1\]"),
        ('{"x": {"0": 1}}', "holds an object"),
        ('{"x": [1e999]}', "too large"),
        ('{"x": ' + "[" * 40 + "]" * 40 + "}", "more than 32 axes"),
        pytest.param('{"x": ' + "[" * 10**6, "nested too deeply", id="deep"),
    ],
)
def test_what_is_not_stans_json_is_refused_with_the_place(content, message, tmp_path):
    with pytest.raises(px.DataError, match=f"data.json: .*{message}"):
        read(tmp_path / "data.json", content)
