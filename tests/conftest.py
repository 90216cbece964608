import gc
import json
import os
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parents[1]

# Most tests spend their time compiling, and these make that three times faster.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"
flags = "--xla_backend_optimization_level=1"  # For the tests that ask for `optimised`.
if version("jaxlib").startswith("0.10."):  # Later ones abort on these flags, and pytest hides why.
    flags += " --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
os.environ.setdefault("XLA_FLAGS", flags)
# Otherwise every operation of a program is labelled with the source lines that made it.
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"

# All workers and the commands that they start share one cache, which is not the user's own.
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "true"
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(ROOT / ".jax_cache")
os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(10**9)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"

# Each worker has about one core, which idle BLAS threads would spin on.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Tracing makes millions of objects, and by default the collector runs after every 700.
gc.set_threshold(100_000)


@pytest.fixture
def optimised():
    """For a test that simulates so many steps that slower compilation pays."""
    import jax

    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """`once(name, make)` calls `make(folder)` in the first worker that asks, for all of them.

    It gives the folder, and what `make` returned, by way of JSON. Copy the folder to change it.
    """
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent

    def once(name, make):
        folder = shared / name
        result = shared / f"{name}.json"
        with FileLock(shared / f"{name}.lock"):
            if not result.exists():
                folder.mkdir()  # If another worker has failed here, this fails at once.
                with pytest.MonkeyPatch.context() as patch:
                    isolate(folder, patch)
                    result.write_text(json.dumps(make(folder)))
        return folder, json.loads(result.read_text())

    return once


@pytest.fixture(scope="session")
def public_logs():
    folder = Path(os.environ.get("RMA_LOG_MIRROR", ROOT.parent / "shared" / "logs"))
    if not (folder / "orl-go2" / "walk-b").is_dir():
        pytest.skip("needs the public logs: run make logs and set RMA_LOG_MIRROR=runs/logs")
    return folder.resolve()


def isolate(folder, monkeypatch):
    """No test writes into the checkout, or reaches for the network, or slows the next one."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RMA_LOG_MIRROR", str(folder / "no-mirror"))
    # A study calls this after each cell to save memory, and later tests would trace all anew.
    monkeypatch.setattr("jax.clear_caches", lambda: None)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    isolate(tmp_path, monkeypatch)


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
