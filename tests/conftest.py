import os
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Tests spend their time compiling, and this makes that three times faster.
flags = "--xla_backend_optimization_level=0"
if version("jaxlib").startswith("0.10."):  # Later ones abort on this flag, and pytest hides why.
    flags += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", flags)
# Nor does any test read or fill the user's cache of compiled programs.
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"


@pytest.fixture(scope="session")
def public_logs():
    folder = Path(os.environ.get("RMA_LOG_MIRROR", ROOT.parent / "shared" / "logs"))
    if not (folder / "orl-go2" / "walk-b").is_dir():
        pytest.skip("needs the public logs: run make logs and set RMA_LOG_MIRROR=runs/logs")
    return folder.resolve()


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test writes into the checkout, or reaches for the network."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RMA_LOG_MIRROR", str(tmp_path / "no-mirror"))


@pytest.fixture(scope="module")
def browser():
    """Chromium, which can resolve no name and so reach nothing but loopback."""
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    flags = [
        "--enable-unsafe-swiftshader",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """It fails the test on an error in its console, or a request beyond this machine."""
    page, faults = browser.new_page(viewport={"width": 900, "height": 560}), []
    local = ("http://127.0.0.1:", "ws://127.0.0.1:", "file:", "data:", "blob:")
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    for kind in ("request", "websocket"):
        page.on(kind, lambda asked: asked.url.startswith(local) or faults.append(asked.url))
    yield page
    page.close()
    assert not faults
