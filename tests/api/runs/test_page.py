from tests.api.runs.cases import assert_same_run
from tests.manual import DOCS, run_page


def test_every_way_of_the_manual_gives_the_plain_fit():
    names = run_page(DOCS / "long-runs.md")
    for way in ("so_far", "saved", "spread"):
        assert names[way].posterior.equals(names["fit"].posterior)
    assert_same_run(names["spread"], names["fit"])
    assert [round(float(fit.posterior["rate"].mean())) for fit in names["fits"][1:]] == [1]
