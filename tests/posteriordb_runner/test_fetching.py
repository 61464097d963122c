import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from posteriordb_runner import EMBEDDED, DatabaseError, fetching, names
from posteriordb_runner.cli import app

TOP = "posteriordb-commit"
CHECKSUMS = fetching.compute_checksums(EMBEDDED)
FILES = {f"{TOP}/{file}": (EMBEDDED / file).read_bytes() for file in CHECKSUMS}


def archive(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200 if self.server.body else 404)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.body, server.requests = (
            f"http://127.0.0.1:{server.server_port}/",
            archive(FILES),
            0,
        )
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_the_command_downloads_once_and_the_copy_becomes_the_default(server, cache, monkeypatch):
    monkeypatch.setattr(fetching, "pinned_checksums", lambda: CHECKSUMS)
    server.body = archive(FILES | {f"{TOP}/LICENCE.md": b"BSD", f"{TOP}/other/file": b""})
    for _ in range(2):
        result = CliRunner().invoke(app, ["fetch", "--url", server.url])
        assert result.exit_code == 0 and result.stdout.strip() == str(cache)
    assert server.requests == 1
    assert {path.name for path in cache.iterdir()} == {"posterior_database", "LICENCE.md"}
    assert str(cache) in CliRunner().invoke(app, ["list"]).stderr and names() == names(EMBEDDED)


def test_the_command_refuses_an_archive_that_is_not_the_pinned_one(server, cache):
    result = CliRunner().invoke(app, ["fetch", "--url", server.url])
    assert result.exit_code == 2 and "is not posteriordb" in result.stderr and not cache.exists()


def test_a_damaged_copy_is_replaced_but_only_by_a_good_one(server, cache):
    fetching.fetch(server.url, cache, CHECKSUMS)
    file = next(iter(CHECKSUMS))
    (cache / file).write_text("damaged")
    good, server.body = server.body, b""
    with pytest.raises(DatabaseError, match="404"):
        fetching.fetch(server.url, cache, CHECKSUMS)
    assert fetching.mismatches(cache, CHECKSUMS) == [file]
    server.body = good
    assert fetching.fetch(server.url, cache, CHECKSUMS)
    assert not fetching.mismatches(cache, CHECKSUMS) and list(cache.parent.iterdir()) == [cache]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: archive(FILES)[:50_000], "Could not fetch"),
        (lambda: b"<html>Sign in</html>", "Could not fetch"),
        (lambda: archive(FILES | {next(iter(FILES)): b"other"}), "1 of the pinned files"),
        (lambda: archive(dict(list(FILES.items())[1:])), "1 of the pinned files"),
        (lambda: archive({f"{TOP}/posterior_database/../../../stray": b"x"}), "leaves its folder"),
        (lambda: archive({f"{TOP}/posterior_database/..\\..\\stray": b"x"}), "leaves its folder"),
        (lambda: archive({f"{TOP}/posterior_database/C:stray": b"x"}), "leaves its folder"),
    ],
    ids=[
        "cut short",
        "not an archive",
        "changed file",
        "missing file",
        "path outside",
        "backslashes",
        "drive",
    ],
)
def test_a_bad_download_leaves_nothing(server, cache, body, message):
    server.body = body()
    with pytest.raises(DatabaseError, match=message):
        fetching.fetch(server.url, cache, CHECKSUMS)
    assert not list(cache.parent.iterdir())


def test_an_absolute_path_in_the_archive_is_refused(server, cache, tmp_path):
    server.body = archive({str(tmp_path / "stray"): b"x"} | FILES)
    with pytest.raises(DatabaseError, match="leaves its folder"):
        fetching.fetch(server.url, cache, CHECKSUMS)
    assert not list(tmp_path.rglob("stray"))


def test_an_archive_that_would_fill_the_disk_is_refused(server, cache, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_BYTES", 10_000)
    with pytest.raises(DatabaseError, match="more than 10,000 bytes"):
        fetching.fetch(server.url, cache, CHECKSUMS)
    assert not list(cache.parent.iterdir())


def test_links_in_the_archive_are_not_followed(server, cache, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    link = f"{TOP}/posterior_database/link"
    server.body = archive(FILES | {f"{link}/file": b"x"}, links=[(link, str(outside))])
    assert fetching.fetch(server.url, cache, CHECKSUMS)
    assert not list(outside.iterdir())


def test_the_pinned_checksums_are_those_of_every_file_that_we_use(posteriordb):
    assert fetching.compute_checksums(posteriordb) == fetching.pinned_checksums()
