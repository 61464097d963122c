"""`px.report`: a fit as one page of HTML."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from pyxmc.errors import DataError
from pyxmc.files import replacing
from pyxmc.results.reporting.page import render

if TYPE_CHECKING:
    import xarray as xr


def report(fit: xr.DataTree, path: str | os.PathLike[str]) -> Path:
    """Write a page with a fit's model, diagnosis, summary, trace and rank plots, pairs and predictive checks.

    The page is one file, with no script and nothing to fetch. Of a large fit it shows a part, the worst first,
    and says what it left out.

    Parameters
    ----------
    fit
        From any method of pyxmc, or from another library. The groups ``posterior_predictive`` and
        ``prior_predictive`` are checked against ``observed_data``. The result of `px.sample_prior` will do too.
    path
        A file that is there already is replaced, once the new one is whole.

    Returns
    -------
    pathlib.Path
        `path`.

    Examples
    --------
    >>> import tempfile
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     px.report(px.sample(model, seed=1), f"{folder}/fit.html").name
    'fit.html'
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(
            f"path is the name of the file to write, such as 'fit.html', not a {type(path).__name__}."
        )
    page = render(fit)
    try:
        with replacing(path) as draft:
            draft.write_text(page, "utf-8", errors="replace")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(
            f"The report cannot be written to {os.fspath(path)!r}: {reason}. Name a file in a folder that exists."
        ) from error
    return Path(path).expanduser()
