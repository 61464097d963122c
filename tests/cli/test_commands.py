"""`pyxmc sample`, `summary` and `report`, as a user runs them."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import typer
import xarray as xr
from typer.testing import CliRunner

import pyxmc as px
from pyxmc.cli import app
from tests.manual import DOCS, code_blocks, run_page

PAGE = DOCS / "command-line.md"
MODEL = """import pyxmc as px

@px.model
def line(x, y=None, scale=5):
    px.Normal("y", px.Normal("slope", 0, scale) * x, 1, observed=y)

if __name__ == "__main__":
    raise SystemExit("not when it is sampled")
"""
SAMPLE = "sample line.py --data line.csv --out fit.nc --seed 1 --draws 50 --chains 2"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("line.py").write_text(MODEL)
    Path("line.csv").write_text("x,y\n1,2.5\n2,3.5\n3,6\n")


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False, prog_name="pyxmc")
    assert result.exit_code == status, result.output
    return result


def assert_fails(command, message, status=1):
    """With one line, and no change to any file."""
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    (line,) = [line for line in run(command, status).output.splitlines() if not line.startswith("Read ")]
    assert line.startswith("error: ") and re.search(message, line), line
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def in_python(**options):
    exec(MODEL, names := {"__name__": "line"})
    with pytest.warns(px.ConvergenceWarning):
        return px.sample(names["line"]([1, 2, 3], [2.5, 3.5, 6]), 50, seed=1, chains=2, **options)


def test_every_form_of_the_data_gives_the_draws_of_px_sample():
    Path("sheet.csv").write_text("My data;\r\n;\r\n X ;Y\r\n1;2,5\r\n2;3,5\r\n3;6\r\n", "utf-8-sig")
    Path("line.json").write_text(json.dumps({"N": 3, "x": [1, 2, 3], "y": [2.5, 3.5, 6]}))
    Path("x.json").write_text('{"x": [1, 2, 3]}')
    Path("y.csv").write_text("y\n2.5\n3.5\n6")
    expected = in_python().posterior.to_dataset()
    for data in ("line.csv", "sheet.csv", "line.json", "x.json --data y.csv"):
        result = run(SAMPLE.replace("line.csv", data))
        assert "Read x (3 integers), y (3 numbers).\nwarning: " in result.stderr
        assert "`pyxmc summary` looks for the cause" in result.stderr
        xr.testing.assert_equal(px.load("fit.nc").posterior.to_dataset(), expected)


def test_the_usual_first_questions_are_answered():
    assert run("--version").stdout == f"pyxmc {px.__version__}\n"
    assert "Usage" in run("-h").stdout and "For example" in run("sample -h").stdout


def test_options_reach_the_sampler():
    options = {"backend": "numpy", "tune": 30, "thin": 2, "target_accept": 0.9, "metric": "diag"}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    result = run(f"{SAMPLE} {flags} --var slope --quiet")
    assert all(line.startswith("warning: ") for line in result.output.splitlines())
    assert px.load("fit.nc").posterior["slope"].equals(in_python(**options).posterior["slope"])


@pytest.mark.parametrize(
    "source, name",
    [
        (MODEL + "other = px.model(lambda: None)", ":line"),
        ("from line import line", ""),
        ("from line import line\ndef plain(x, /, y):\n    return line(x, y)", ":plain"),
        ("import os\nfrom line import line\nos.chdir('..')", ""),
    ],
)
def test_the_model_is_found_in_its_file(source, name, monkeypatch):
    monkeypatch.delitem(sys.modules, "line", raising=False)
    Path("other.py").write_text(source)
    run(SAMPLE.replace("line.py", f"other.py{name}"))
    assert list(px.load("fit.nc").posterior) == ["slope"]


def test_a_model_built_under_with_needs_no_data():
    Path("prior.py").write_text("import pyxmc as px\nwith px.Model() as m:\n    px.Normal('a', 0, 1)")
    run("sample prior.py --out fit.nc --draws 20")
    assert px.load("fit.nc").posterior["a"].shape == (4, 20)


@pytest.mark.parametrize(
    "source, message",
    [
        (MODEL.replace("scale=5):", "scale=5)"), r"SyntaxError: expected ':'. At line.py:4: def line"),
        (MODEL.replace("0, scale", "0, scael"), r"NameError: .*'scael'.* At line.py:5: px.Normal"),
        (MODEL.replace("scale=5", "scale=-1"), r"'slope': .* At line.py:5"),
        (MODEL.replace("y=None", "z=None").replace("=y", "=z"), "'y'"),
        (MODEL.replace("x, y", "x, dose, y"), "'dose' is not in line.csv, which has 'x', 'y'"),
        ("\nimport absent_package", "ModuleNotFoundError.* At line.py:2"),
        ("import sys\nsys.exit(0)", "SystemExit: 0. At line.py:2"),
        ("raise ValueError('two\\nlines')", "two lines"),
        ("x = 1", "has no model.*@px.model"),
        (MODEL + "other = px.model(lambda: None)", "Name one, as in line.py:line"),
    ],
)
def test_a_fault_in_the_models_file_is_one_line_with_its_place(source, message):
    Path("line.py").write_text(source)
    assert_fails(SAMPLE, message)


@pytest.mark.parametrize(
    "command, message, status",
    [
        (SAMPLE.replace("line.py", "absent.py"), "absent.py: No such file", 1),
        (SAMPLE.replace("line.py", "line.py:lime"), r"no model 'lime'. Its models are \['line'\]", 1),
        (SAMPLE.replace("line.csv", "absent.csv"), "absent.csv: No such file", 1),
        ("sample line.py --out fit.nc", "needs the argument 'x'.*--data", 1),
        (f"{SAMPLE} --data line.csv", "so does an earlier file", 1),
        (f"{SAMPLE} --labels x", "At line.py:5", 1),
        (f"{SAMPLE} --backend cuda", "cuda", 1),
        (f"{SAMPLE} --max-memory 1kB", "but --max-memory is .* with --var,", 1),
        (f"{SAMPLE} --draws 0", "draws must be", 1),
        (f"{SAMPLE} --draws many", "--draws.*`pyxmc sample --help`", 2),
        (f"{SAMPLE} --decimal dot", "point or comma", 2),
        ("sample line.py", "--out", 2),
        ("simple", "No such command", 2),
        ("summary line.csv", "not a fit", 1),
        ("report absent.nc", "no such file", 1),
    ],
)
def test_bad_use_is_one_line(command, message, status):
    assert_fails(command, message, status)


@pytest.mark.parametrize(
    "cells, cause", [(("01", "02"), "has '01' on line 2"), (("TRUE", "FALSE"), "was read as true")]
)
def test_cells_that_the_model_wanted_as_numbers_are_explained(cells, cause):
    Path("line.py").write_text(MODEL.replace("* x", "* (x - x)"))
    Path("line.csv").write_text("x,y\n{},2\n{},3\n".format(*cells))
    assert_fails(SAMPLE, f"'x' {cause}.*--numbers x")
    run(f"{SAMPLE} --numbers x")


@pytest.mark.parametrize(
    "out, message",
    [
        ("line.csv", "would overwrite line.csv"),
        ("./line.py", "would overwrite line.py"),
        ("link.nc", "would overwrite line.csv"),
        ("other.csv", "named like a model or data file"),
        ("absent/fit.nc", "folder does not exist"),
        ("line.csv/fit.nc", "cannot be written"),
        (".", "is a folder"),
        pytest.param("f" * 300, "cannot be written", id="long"),
    ],
)
def test_a_bad_output_is_refused_before_the_model_is_run(out, message):
    Path("line.py").write_text("raise ValueError('too late')")
    os.link("line.csv", "link.nc")
    assert_fails(SAMPLE.replace("fit.nc", out), message)


def test_a_fit_whose_folder_has_gone_is_saved_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Path("fits").mkdir()
    Path("line.py").write_text(f"{MODEL}\nimport os\nos.rmdir('fits')")
    result = run(SAMPLE.replace("fit.nc", "fits/fit.nc"), 1)
    assert px.load(re.search(r"The fit is in (\S+)", result.stderr)[1]).posterior.sizes["draw"] == 50


@pytest.mark.skipif(sys.platform == "win32", reason="It cannot send Ctrl-C to one process.")
def test_ctrl_c_keeps_the_draws_so_far_and_the_earlier_fit(request):
    # A job in the background ignores Ctrl-C, and so would its child.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    Path("fit.nc").write_text("earlier")
    arguments = f"{SAMPLE} --backend numpy --draws 1000000 --tune 10 --checkpoint run.ckpt".split()
    with subprocess.Popen(
        [sys.executable, "-m", "pyxmc", *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            while process.poll() is None and not has_draws("run.ckpt"):
                time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130 and "fit.partial.nc" in errors and "Traceback" not in errors
    assert px.load("fit.partial.nc").attrs["interrupted"] and Path("fit.nc").read_text() == "earlier"


def has_draws(checkpoint):
    try:
        return px.load(checkpoint).posterior.sizes["draw"] > 0
    except px.PyxmcError:
        return False


def test_a_checkpoint_is_summarised_and_is_refused_to_another_run():
    run(f"{SAMPLE} --checkpoint run.ckpt")
    assert run("summary run.ckpt").stdout.splitlines()[:2] == run("summary fit.nc").stdout.splitlines()[:2]
    assert_fails(f"{SAMPLE} --checkpoint run.ckpt --seed 2", "run.ckpt")
    assert_fails(f"{SAMPLE} --checkpoint fit.nc", "would overwrite")
    assert_fails(f"{SAMPLE} --checkpoint line.csv", "would overwrite")


def test_a_slip_in_out_destroys_no_earlier_run():
    run(f"{SAMPLE} --checkpoint run.ckpt")
    assert_fails(f"{SAMPLE} --out run.ckpt", "would overwrite a checkpoint")
    assert_fails("report fit.nc --out run.ckpt", "would overwrite a checkpoint")
    assert_fails("report run.ckpt --out fit.nc", "named like a fit")


def test_the_traceback_is_there_for_who_asks(monkeypatch):
    monkeypatch.setenv("PYXMC_TRACEBACK", "1")
    with pytest.raises(px.DataError):
        run("summary absent.nc")


def test_the_manuals_session_runs():
    (model, _), (session, *_) = code_blocks(PAGE), code_blocks(PAGE, "sh")
    Path("radon.py").write_text(model)
    Path("radon.csv").write_text(*code_blocks(PAGE, "csv"))
    _, summary, _ = [run(command.removeprefix("pyxmc ")) for command in session.splitlines()]
    assert re.search(r"^alpha\[Carver\] .*\d", summary.stdout, re.M)
    assert str(px.diagnose(run_page(PAGE)["fit"])) in summary.stdout
    assert "alpha[Carver]" in Path("radon.html").read_text("utf-8")
    assert_fails("report radon.nc --out radon.nc", "would overwrite")
    assert_fails("summary radon.nc --var gamma", "gamma")


def test_the_manual_names_every_option():
    options = {
        name
        for command in typer.main.get_command(app).commands.values()
        for p in command.params
        for name in p.opts
    }
    assert {
        name for name in options if name.startswith("--") and f"`{name}" not in PAGE.read_text("utf-8")
    } == set()


def test_a_console_that_lacks_a_labels_letters_still_gets_the_table():
    with px.Model(coords={"city": ["東京"]}) as model:
        px.Normal("a", 0, 1, dims="city")
    px.save(px.sample(model, seed=1), "fit.nc")
    command, environment = (
        [sys.executable, "-m", "pyxmc", "summary", "fit.nc"],
        {"PYTHONIOENCODING": "cp1252"},
    )
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"a[\u6771\u4eac]" in result.stdout
