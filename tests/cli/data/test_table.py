"""A CSV file as people save it reads as the clean one does, or is refused with the cause."""

import codecs
import gzip

import numpy as np
import pytest

import pyxmc as px
from tests.cli.data.reading import assert_read_as, read

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "g,x,y\nÅre,1,0.5\nSt Louis,2,-1234.25\n"
VALUES = {"g": ["Åre", "St Louis"], "x": [1, 2], "y": [0.5, -1234.25]}
SAME = {
    "clean": CLEAN,
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CRLF and Ctrl-Z": CLEAN.replace("\n", "\r\n") + "\x1a",
    "CR": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("Å", "A\u030a"),
    "decimal commas": "g;x;y\nÅre;1;0,5\nSt Louis;2;-1234,25",
    "quoted decimal commas": 'g,x,y\nÅre,1,"0,5"\nSt Louis,2,"-1.234,25"',
    "thousands": CLEAN.replace("-1234.25", '"-1,234.25"'),
    "thousands with spaces": "g;x;y\nÅre;1;0,5\nSt Louis;2;\u22121\u00a0234,25",
    "currency": CLEAN.replace("0.5", "$0.50").replace("-1234.25", '"-$1,234.25"'),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": ' g  x y\n Åre 1  0.5 \n"St Louis" 2 -1234.25\n',
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": 'The "x, y study\n\n' + CLEAN,
    "padded title": "Report,,\n,,\nx,metres,\n" + CLEAN,
    "empty rows and rules": CLEAN.replace("\n", "\n\n,,\n  \n-,-,-\n"),
    "comments": "# g,x,y\nÅre,1,0.5\n# checked\nSt Louis,2,-1234.25",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": "g,x,y\nÅre,1,0.5,\nSt Louis,2,-1234.25,",
    "case and spaces": ' G ,"X" ,\u00a0y\n Åre , 1, "0.5" \nSt Louis,2\u200b,-1.23425E3',
    "other columns": ',y,note,x,g\n0,0.5,"a, ""b""\nc",1,Åre\n1,-1234.25,5" nail,2,St Louis',
    "joined files": "g,x,y\nÅre,1,0.5\n\ufeffg,x,y\nSt Louis,2,-1234.25",
    "joined files with comments": "# north\ng,x,y\nÅre,1,0.5\n# south\ng,x,y\nSt Louis,2,-1234.25",
    "notes on the columns": "x,y\nkg,cm\n\n" + CLEAN,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.csv"


@pytest.mark.parametrize("form", SAME)
def test_it_reads_as_the_clean_file(form, path):
    assert_read_as(read(path, SAME[form]), VALUES)


@pytest.mark.parametrize(
    "content, values",
    [
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
        (",y\n0,1\n1,2\n", [1, 2]),
        ("y;\n1,5;\n2;\n", [1.5, 2]),
        ('y\n1\n""\n-\n\n', [1, np.nan, np.nan]),
        ("Y\n\nid,y\n1,7\n", [7]),
        ("id,y\na,1\n# checked\ny,2\nb,3\n", [1, 2, 3]),
    ],
)
def test_one_column_is_told_from_two(content, values, path):
    assert_read_as(read(path, content), {"y": values})


def test_an_empty_line_in_a_single_column_is_skipped_with_a_warning(path):
    with pytest.warns(px.PyxmcWarning, match="empty line 3"):
        assert_read_as(read(path, "y\n1\n\n2\n"), {"y": [1, 2]})


@pytest.mark.parametrize("word", ["Subtotal", "Mean", "#b"])
def test_a_row_that_may_be_no_data_is_announced_unless_all_are_like_it(word, path):
    with pytest.warns(px.PyxmcWarning, match="Line 3 begins with"):
        assert_read_as(read(path, f"id,y\n#N/A,1\n{word},2\nc,3\n"), {"y": [1, 2, 3]})
    assert_read_as(read(path, f"id,y\n{word},1\n{word},2\n"), {"y": [1, 2]})


def test_cp1252_is_announced_and_another_encoding_can_be_named(path):
    with pytest.warns(px.PyxmcWarning, match="Line 2 is not UTF-8.*cp1252, as in 'Åre'"):
        assert_read_as(read(path, CLEAN.encode("cp1252")), VALUES)
    assert_read_as(read(path, "g\nТула".encode("cp1251"), encoding="cp1251"), {"g": ["Тула"]})


@pytest.mark.parametrize("name", ["utf-9", "idna", "punycode", "unicode_escape", "undefined", "base64", "\0"])
def test_a_name_that_is_no_encoding_of_files_is_refused(name, path):
    with pytest.raises(px.DataError, match="is unknown"):
        read(path, CLEAN, encoding=name)


@pytest.mark.parametrize(
    "content, message",
    [
        ("x,y\n1,2\n3,4,5\n", "Line 3 has 3 cells.*decimal comma"),
        ("x,y,note\n1,2,\n1,200,3,\n", "Line 3 has 4 cells"),
        ("x,y\n1,2\n3\n", "Line 3 has 1 cell.*write NA"),
        ('x,note\n1,"a\n2,b\n3,c\n', "quote on line 2"),
        ('x,note\n1,"\n2,b\n3,"\n', "quote on line 2"),
        ("name,y\na,1\nb,2\nTotal,3\n\n", "Line 4 begins with 'Total'"),
        ("name,y\na,1\nb,2\nTotal,3\nAverage,1.5\n", "Line 5 begins with 'Average'"),
        ("North\nx,y\n1,2\nSouth\nx,y\n3,4\n", "Line 4 has 1 cell"),
        ("x,y\n1,2\n\nx,y,g\n3,4,a\n", "Line 5 has 3 cells"),
        ("x,y\nkg,cm\n1,2\n3,4\n", "'x' has 'kg' on line 2"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "none of the model's arguments"),
        ("x,y,y\n1,2,3\n", "Both 'y' and 'y'"),
        (codecs.BOM_UTF8, "empty"),
        (b"PK\x03\x04...", "Excel workbook"),
        (gzip.compress(b"x\n1\n", mtime=0), "gzip"),
        (b"x\n1\n2\n3\n4\n5\n6\n7\n8\n9\x00\n", "zero bytes"),
        ("g\nÅre\n".encode() + "Åre\n".encode("cp1252"), "Line 3 is not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16")[:-1], "Line 3 is not utf-16"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_the_cause(content, message, path):
    with pytest.raises(px.DataError, match=f"data.csv: .*{message}"):
        read(path, content)


def test_a_file_over_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr("pyxmc.cli.data.text.MAX_BYTES", 10)
    with pytest.raises(px.DataError, match="over the limit"):
        read(path, CLEAN)


def test_an_exact_name_wins_over_one_that_is_alike(path):
    found = read(path, "N,n,Log Radon,other\n1,2,3,4", lambda n, N, log_radon, k=1: None)
    assert_read_as(found, {"n": [2], "N": [1], "log_radon": [3]})
    assert_read_as(read(path, "X,b c\n1,2", lambda x, **rest: None), {"x": [1], "b c": [2]})


def test_a_lacking_argument_is_named_with_the_nearest_heading(path):
    with pytest.raises(px.DataError, match=r"'dose' is not in .*If 'Dose \(mg/kg\)' is meant"):
        read(path, "x,Dose (mg/kg)\n1,2", lambda x, dose: None)
    with pytest.warns(px.PyxmcWarning, match="'weights' .* keeps its default. If 'weight'"):
        read(path, "x,weight\n1,2", lambda x, weights=None: None)
