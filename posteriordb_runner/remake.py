"""Remaking the embedded database: simulated data, and references that owe nothing to pyxmc."""

import json
import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posteriordb_runner.database import (
    DATA_FILE,
    DRAWS_FILE,
    DRAWS_INFO_FILE,
    EMBEDDED,
    POSTERIOR_FILE,
    DatabaseError,
)
from posteriordb_runner.scalars import by_scalar
from posteriordb_runner.simulated import RECIPES, Data, Draws, Recipe

CHAINS, DRAWS = 10, 1000
STAN_PROGRAM = "posterior_database/models/stan/{}.stan"


def remake(folder: Path = EMBEDDED, recipes: Sequence[Recipe] = RECIPES) -> Iterator[str]:
    """Write each recipe's data and reference draws under `folder`, yielding its name when done."""
    for recipe in recipes:
        name = f"{recipe.data}-{recipe.model}"
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        data = recipe.simulate(rng)
        if recipe.exact_draws:
            draws = recipe.exact_draws(data, (CHAINS, DRAWS), rng)
            inference: dict[str, Any] = {"method": "analytical", "method_arguments": {}}
        else:
            draws, inference = _sample_with_stan(recipe, data, seed=int(rng.integers(2**31)))
        scalars = {key: _shorten(values) for key, values in by_scalar(draws).items()}
        info = {"name": name, "inference": inference, "diagnostics": _diagnose(name, scalars)}
        entry = {
            "name": name,
            "model_name": recipe.model,
            "data_name": recipe.data,
            "reference_posterior_name": name,
        }
        chains = [{key: values[chain] for key, values in scalars.items()} for chain in range(CHAINS)]
        write_json(folder / DATA_FILE.format(recipe.data), data)
        write_json(folder / DRAWS_FILE.format(name), chains)
        write_json(folder / DRAWS_INFO_FILE.format(name), info)
        write_json(folder / POSTERIOR_FILE.format(name), entry)
        yield name


def write_json(path: Path, content: Any) -> None:
    """Write a file of the database, zipped if its name says so. Equal content gives equal bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix != ".zip":
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
        return
    text = json.dumps(content, separators=(",", ":"), default=lambda array: array.tolist())
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(path.stem), text, zipfile.ZIP_DEFLATED, compresslevel=9)


def _sample_with_stan(recipe: Recipe, data: Data, seed: int) -> tuple[Draws, dict[str, Any]]:
    try:
        import cmdstanpy

        cmdstanpy.cmdstan_path()
    except (ImportError, ValueError) as error:
        raise DatabaseError(
            f"The reference of {recipe.model} needs CmdStan ({error}). Run `pip install 'pyxmc[stan]'`, "
            "then `install_cmdstan` or set CMDSTAN to an installation."
        ) from error
    warmup, thin = 2000, 10
    with tempfile.TemporaryDirectory() as scratch:
        program = shutil.copy(EMBEDDED / STAN_PROGRAM.format(recipe.model), scratch)
        fit = cmdstanpy.CmdStanModel(stan_file=program).sample(
            data,
            chains=CHAINS,
            parallel_chains=1,
            iter_warmup=warmup,
            iter_sampling=DRAWS * thin,
            thin=thin,
            seed=seed,
            adapt_delta=recipe.adapt_delta,
            sig_figs=12,
            output_dir=scratch,
            show_progress=False,
        )
        if divergences := int(fit.method_variables()["divergent__"].sum()):
            raise DatabaseError(f"CmdStan diverged {divergences} times on {recipe.model}: raise adapt_delta.")
        stacked = {name: fit.stan_variable(name) for name in recipe.variables}
    draws = {name: values.reshape(CHAINS, DRAWS, *values.shape[1:]) for name, values in stacked.items()}
    arguments = {
        "chains": CHAINS,
        "iter": warmup + DRAWS * thin,
        "warmup": warmup,
        "thin": thin,
        "seed": seed,
    }
    return draws, {
        "method": "stan_sampling",
        "method_arguments": arguments | {"control": {"adapt_delta": recipe.adapt_delta}},
        "cmdstan_version": ".".join(map(str, cmdstanpy.cmdstan_version() or ())),
    }


def _shorten(values: np.ndarray) -> np.ndarray:
    """Drop digits below 1/200 of a standard deviation: far under the Monte Carlo error, and half the size."""
    decimals = math.ceil(-math.log10(values.std() / 200))
    rounded = values.round(decimals)
    # A scale near zero keeps its leading digits, or it would be rounded off its support.
    small = np.abs(values) < 10.0 ** (1 - decimals)
    rounded[small] = [float(f"{value:.2g}") for value in values[small]]
    return rounded


def _diagnose(name: str, scalars: Draws) -> dict[str, Any]:
    import arviz as az

    rhat = max(float(az.rhat(values)) for values in scalars.values())
    ess = min(float(az.ess(values)) for values in scalars.values())
    if not (rhat < 1.01 and ess > CHAINS * DRAWS / 2):
        raise DatabaseError(f"The draws of {name} are no reference: R-hat {rhat:.3f}, bulk ESS {ess:.0f}.")
    return {"largest_r_hat": round(rhat, 4), "smallest_bulk_ess": round(ess)}
