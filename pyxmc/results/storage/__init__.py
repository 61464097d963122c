"""`px.save` and `px.load`. docs/files.md describes the format."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pyxmc.errors import DataError
from pyxmc.files import replacing
from pyxmc.results.checkpoint import is_checkpoint, load_checkpoint
from pyxmc.results.storage import netcdf, trailer

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
_VERSION_ATTR = "pyxmc_format_version"

# A file that another program wrote is a fit if it has one of these groups of ArviZ's schema.
_GROUPS_OF_A_FIT = frozenset(
    {
        "posterior",
        "prior",
        "posterior_predictive",
        "prior_predictive",
        "predictions",
        "log_likelihood",
        "sample_stats",
        "observed_data",
    }
)


class MissingFileError(DataError, FileNotFoundError):
    """Both, so that "load it, or else sample" can be written as for any other file."""


def save(fit: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write a fit as NetCDF, which `px.load`, ArviZ and xarray open.

    A file that is there already is replaced only once the new one is whole.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 1)
    >>> fit = px.sample(model, seed=1)
    >>> path = getfixture("tmp_path") / "fit.nc"
    >>> px.save(fit, path)
    >>> px.load(path).identical(fit)
    True
    """
    import xarray as xr

    if not isinstance(fit, xr.DataTree):
        raise DataError(f"px.save(fit, path) takes a fit, which is a DataTree, but got {type(fit).__name__}.")
    target = _as_path(path)
    try:
        with replacing(target) as draft:
            contents = netcdf.write(fit, draft, {_VERSION_ATTR: FORMAT_VERSION})
            trailer.append(draft, {"version": FORMAT_VERSION, **contents})
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise DataError(f"Cannot write {target}: {reason or error}. Save the fit somewhere else.") from error


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a fit into memory, and close its file.

    What `px.save` wrote is checked against its checksum, and comes back identical to the fit that was saved.
    A fit that ArviZ or xarray wrote as NetCDF is read as they would read it. A checkpoint gives its draws so far.

    Raises
    ------
    DataError
        If the file is missing, cut off, damaged, not a fit, or of a later format. It is never changed.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 1)
    >>> path = getfixture("tmp_path") / "fit.nc"
    >>> px.save(px.sample(model, seed=1), path)
    >>> px.load(path).posterior["mu"].shape
    (4, 1000)
    """
    source = _as_path(path)
    if is_checkpoint(source):
        return load_checkpoint(source)
    try:
        with source.open("rb") as file:
            return _read(file)
    except FileNotFoundError:
        raise MissingFileError(f"Cannot load {source}: there is no such file.") from None
    except DataError as error:
        raise DataError(f"Cannot load {source}: {error}") from error.__cause__
    except OSError as error:
        raise DataError(f"Cannot load {source}: {error.strerror or error}.") from error


def _as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"The path must be a string or a Path, but got {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def _read(file: BinaryIO) -> xr.DataTree:
    if (contents := trailer.read(file)) is not None:
        _require_known(contents["version"])
        return netcdf.read(file, contents)
    spare = trailer.bytes_after_netcdf(file)
    fit = netcdf.read_plain(file)
    # A program that copies or extends a saved fit keeps the attribute, and leaves nothing of the trailer.
    if (version := fit.attrs.pop(_VERSION_ATTR, None)) is not None:
        _require_known(version)
        if spare:
            raise DataError(f"its end is cut off or damaged. {trailer.REMEDY}")
    if _GROUPS_OF_A_FIT.isdisjoint(fit.children):
        raise DataError(
            "it is NetCDF or HDF5, but not a fit: it has no group such as 'posterior' or 'prior'."
        )
    return fit


def _require_known(version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"it has format {version}, and this release of pyxmc reads up to format {FORMAT_VERSION}. "
            "Upgrade pyxmc."
        )
