"""The README and the manual: their code runs and does what they say, and their links lead somewhere."""

import inspect
import re
import shutil
import warnings

import numpy as np
import pytest
import xarray as xr

import pyxmc as px
from pyxmc.backends.source_files import shader_directory
from tests.manual import DOCS, ROOT, assert_recovers, code_blocks, run_page

README = ROOT / "README.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
NAMED_KERNEL = DOCS / "how-to/add-a-named-kernel.md"


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.S | re.M)


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def unmentioned(names, page, prefix=""):
    return {name for name in names if not re.search(rf"`{prefix}{name}\b", prose(page))}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(README)}


def test_ci_runs_the_readmes_test_command():
    (command,) = [block for block in code_blocks(README, "sh") if "pytest" in block]
    assert command.replace(" && ", "\n") in (ROOT / ".ci/run").read_text("utf-8")


@pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
def test_the_readmes_model_recovers_its_line():
    assert_recovers(run_page(README)["fit"], {"intercept": 1, "slope": 2, "sigma": 0.5})


def test_the_tutorial_warns_only_without_rewrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        names = run_page(DOCS / "tutorial.md")
    assert {w.filename for w in caught if w.category is px.ConvergenceWarning} == {"tutorial.md, block 4"}
    assert_recovers(names["fit"], {"mu": 2, "slope": 0.8, "sigma": 1})
    with xr.open_datatree("clinics.nc") as saved:
        assert saved.posterior["level"].equals(names["level"])


def test_the_sampling_page_names_every_argument_and_all_of_the_result():
    page = DOCS / "sampling.md"
    fit = run_page(page)["fit"]
    arguments = list(inspect.signature(px.sample).parameters)[1:]
    assert unmentioned([*arguments, *fit.children, *fit.attrs, *fit.sample_stats.data_vars], page) == set()


def test_the_api_index_names_everything_public():
    page = DOCS / "reference/api.md"
    names = {*px.__all__, "compile", "math"} - set(px.distributions.__all__)
    assert unmentioned(names, page, r"px\.") | unmentioned(px.fast.__all__, page) == set()


def test_the_example_backend_samples_its_normal():
    fit = run_page(DOCS / "how-to/add-a-backend.md")["fit"]
    draws = fit.posterior["x"].values
    assert fit.attrs["backend"] == "walking"
    assert abs(draws.mean() - 3) < 0.3 and abs(draws.std() - 2) < 0.2  # over 4 standard errors at ESS 1,000


def test_the_example_op_has_its_value_and_slope(backend):
    function = run_page(DOCS / "how-to/add-an-op.md")["gudermannian"]
    x = np.linspace(-5, 5, 11)
    value, slope = px.jit(lambda x: px.jvp(function, (x,), (np.ones(11),)), backend=backend)(x)
    np.testing.assert_allclose(value, np.arcsin(np.tanh(x)), rtol=1e-12)
    np.testing.assert_allclose(slope, np.cos(value), rtol=1e-12)


def test_the_example_kernel_works_once_it_is_in_the_package(backend, tmp_path, monkeypatch):
    shaders = shutil.copytree(shader_directory(), tmp_path / "shaders")
    (shaders / "kernels/interpolate.glsl").write_text(*code_blocks(NAMED_KERNEL, "glsl"))
    monkeypatch.setattr("pyxmc.backends.vulkan.runtime.glslang.shader_directory", lambda: shaders)
    run_page(NAMED_KERNEL, "pyxmc.kernels.example")["test_interpolate_moves_part_of_the_way"](backend)


@pytest.mark.vulkan
def test_a_kernel_from_outside_the_package_is_refused_only_on_vulkan():
    check = run_page(NAMED_KERNEL)["test_interpolate_moves_part_of_the_way"]
    check("native")
    with pytest.raises(px.BackendError, match="'interpolate' is defined outside pyxmc"):
        check("vulkan")
