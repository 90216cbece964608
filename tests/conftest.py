import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Tests spend their time compiling, and this makes that three times faster.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
)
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
