import functools
import hashlib
import http.server
import threading

import pytest

from envs.errors import InputError
from rma.logs import fetch

CONTENT = b"0,1,2\n"


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """A folder that is both the mirror and, on loopback, the server of a one-file manifest."""
    folder = tmp_path / "origin"
    (folder / "lab" / "walk").mkdir(parents=True)
    (folder / "lab" / "walk" / "a.csv").write_bytes(CONTENT)
    digest = hashlib.sha256(CONTENT).hexdigest()
    (tmp_path / "list.tsv").write_text(
        f"file\tpath\tsha256\nlab/walk/a.csv\tlab/walk/a.csv\t{digest}\n"
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(fetch, "_MANIFEST", tmp_path / "list.tsv")
        monkeypatch.setattr(fetch, "_URL", f"http://127.0.0.1:{server.server_port}/{{path}}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


@pytest.fixture(params=["mirror", "server"])
def source(request, origin, monkeypatch):
    monkeypatch.setenv("RMA_LOG_MIRROR", str(origin) if request.param == "mirror" else "")
    return origin / "lab" / "walk" / "a.csv"


def test_a_file_is_fetched_once(source, tmp_path):
    assert fetch.fetch_logs(tmp_path / "out").logs == [str(tmp_path / "out/lab/walk")]
    source.unlink()
    fetch.fetch_logs(tmp_path / "out")
    assert (tmp_path / "out/lab/walk/a.csv").read_bytes() == CONTENT


@pytest.mark.parametrize("fault", ["changed", "absent"])
def test_a_failed_fetch_leaves_no_file(source, tmp_path, fault):
    source.write_text("other") if fault == "changed" else source.unlink()
    with pytest.raises(InputError, match="SHA-256" if fault == "changed" else "RMA_LOG_MIRROR"):
        fetch.fetch_logs(tmp_path / "out")
    assert not list((tmp_path / "out/lab/walk").iterdir())


def test_an_edited_copy_is_not_overwritten(source, tmp_path):
    fetch.fetch_logs(tmp_path / "out")
    (tmp_path / "out/lab/walk/a.csv").write_text("mine")
    with pytest.raises(InputError, match="differs from the published file"):
        fetch.fetch_logs(tmp_path / "out")
    assert (tmp_path / "out/lab/walk/a.csv").read_text() == "mine"


def test_the_manifest_matches_the_public_logs(public_logs, tmp_path, monkeypatch):
    monkeypatch.setenv("RMA_LOG_MIRROR", str(public_logs))
    assert [log[-6:] for log in fetch.fetch_logs(tmp_path).logs] == ["walk-a", "walk-b", "j_0.pt"]
