from tests.manual import DOCS, run_page


def test_arviz_summarises_the_manuals_saved_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert list(run_page(DOCS / "files.md")["table"].index) == ["effect[A]", "effect[B]"]
