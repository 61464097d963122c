import itertools
import re

import numpy as np
import pytest
from scipy import stats

from posteriordb_runner import EMBEDDED, DatabaseError, build, database, names
from posteriordb_runner.database import DATA_FILE, DRAWS_FILE, POSTERIOR_FILE, SUMMARY_FILE, Entry
from posteriordb_runner.remake import remake, write_json
from posteriordb_runner.simulated import RECIPES

NAME = "sim_trials-binomial_rates"
ENTRY = Entry(NAME, "binomial_rates", "sim_trials", NAME)


def read_all(folder, name=NAME):
    entry = database.read_entry(name, folder)
    return database.read_data(entry, folder), database.read_reference(entry, folder).draws


def test_the_argument_comes_before_the_variable_the_cache_and_the_embedded_copy(db, cache, monkeypatch):
    assert database.locate() == EMBEDDED
    cache.mkdir(parents=True)
    assert database.locate() == cache
    monkeypatch.setenv("POSTERIORDB", str(db))
    assert database.locate() == db
    assert database.locate(EMBEDDED) == EMBEDDED


def test_a_wrong_folder_is_an_error_and_not_a_fallback(tmp_path, monkeypatch):
    monkeypatch.setenv("POSTERIORDB", str(tmp_path))
    with pytest.raises(DatabaseError, match="from POSTERIORDB"):
        names()


def test_the_real_database_has_47_of_ours(posteriordb):
    with_draws = {path.name.removesuffix(".json.zip") for path in posteriordb.glob(DRAWS_FILE.format("*"))}
    references = {database.read_entry(name, posteriordb).reference for name in names(posteriordb)}
    assert len(names(posteriordb)) == 47 and references <= with_draws | database.SUMMARISED


@pytest.mark.parametrize("file", ENTRY.files())
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-30]),
        lambda path: path.write_bytes(path.read_bytes()[:60] + b"\xff" * 9 + path.read_bytes()[69:]),
        lambda path: write_json(path, [1]),
        lambda path: path.write_text("[" * 100_000),
    ],
    ids=["missing", "cut short", "overwritten", "other content", "endless nesting"],
)
def test_a_damaged_file_is_named(db, file, damage):
    damage(path := db / file)
    before = path.exists() and path.read_bytes()
    with pytest.raises(DatabaseError, match=re.escape(str(path))):
        read_all(db)
    assert (path.exists() and path.read_bytes()) == before


def test_no_changed_byte_of_a_zipped_file_gives_other_data_or_a_raw_error(db):
    path = db / database.DATA_FILE.format(ENTRY.data)
    sound, expected = path.read_bytes(), database.read_data(ENTRY, db)
    for place, change in itertools.product([*range(60), *range(-100, 0)], (1, 6, 128)):
        damaged = bytearray(sound)
        damaged[place] ^= change
        path.write_bytes(damaged)
        try:
            np.testing.assert_equal(database.read_data(ENTRY, db), expected)
        except DatabaseError as error:
            assert str(path) in str(error)


def test_a_posterior_may_leave_out_its_reference_but_its_parts_must_be_names(db):
    path = db / database.POSTERIOR_FILE.format(ENTRY.name)
    write_json(path, {"model_name": ENTRY.model, "data_name": ENTRY.data})
    assert database.read_entry(ENTRY.name, db).reference is None
    write_json(path, {"model_name": [ENTRY.model], "data_name": ENTRY.data})
    with pytest.raises(DatabaseError, match="is not a name"):
        database.read_entry(ENTRY.name, db)


@pytest.mark.parametrize("chains", [[], [{}], [{"a": [1, 2, 3, np.nan]}], [{"a": [1] * 5}, {"a": [1] * 4}]])
def test_useless_reference_draws_are_refused(db, chains):
    write_json(db / DRAWS_FILE.format(NAME), chains)
    with pytest.raises(DatabaseError, match="damaged"):
        read_all(db)


@pytest.mark.parametrize("kind", database.SUMMARIES)
@pytest.mark.parametrize(
    ("values", "errors"), [([], []), ([1], [1]), ([1, 1], [1]), ([1, np.nan], [1, 1]), ([1, 1], [1, -1])]
)
def test_useless_summaries_are_refused(summarised, kind, values, errors):
    path = summarised / SUMMARY_FILE.format(kind, NAME)
    write_json(path, {"names": ["rate[1]", "rate[2]"], kind: values, "mcse_mean": errors})
    with pytest.raises(DatabaseError, match=re.escape(f"{path} is damaged")):
        read_all(summarised)


def test_summaries_do_not_stand_in_for_draws_that_are_lost(summarised, monkeypatch):
    monkeypatch.setattr(database, "SUMMARISED", frozenset())
    with pytest.raises(DatabaseError, match=re.escape(DRAWS_FILE.format(NAME))):
        read_all(summarised)


def test_a_damaged_posterior_stays_listed(db):
    (db / POSTERIOR_FILE.format(NAME)).write_text("{")
    assert NAME in names(db)


def test_build_explains_a_misspelt_name_and_a_missing_field(db):
    with pytest.raises(DatabaseError, match=f"Did you mean {NAME}"):
        build(NAME[:-1], db)
    write_json(db / DATA_FILE.format("sim_trials"), {"trials": [3]})
    with pytest.raises(DatabaseError, match="lacks successes"):
        build(NAME, db)


def test_remaking_the_analytic_posteriors_gives_the_embedded_ones(tmp_path):
    made = list(remake(tmp_path, [recipe for recipe in RECIPES if recipe.exact_draws]))
    assert len(made) == 2
    for name in made:
        np.testing.assert_equal(read_all(tmp_path, name), read_all(EMBEDDED, name))


def test_the_conjugate_reference_has_the_textbook_marginals():
    data, draws = read_all(EMBEDDED, "sim_linear-conjugate_regression")
    # The prior is three more rows of data, which makes this ordinary least squares.
    X, y = np.vstack([data["X"], np.eye(3) / data["prior_scale"]]), np.append(data["y"], np.zeros(3))
    mean, (residual,), *_ = np.linalg.lstsq(X, y)
    shape, rate = data["prior_shape"] + len(data["y"]) / 2, data["prior_rate"] + residual / 2
    scales = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * rate / shape)
    laws = {f"beta[{i + 1}]": stats.t(2 * shape, mean[i], scales[i]) for i in range(3)}
    for name, law in (laws | {"variance": stats.invgamma(shape, scale=rate)}).items():
        assert stats.kstest(draws[name].ravel(), law.cdf).pvalue > 1e-4
