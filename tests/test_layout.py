"""The import rules of docs/architecture.md, and what gets installed."""

import ast
import configparser
import subprocess
import sys

import pytest

from tests.conftest import ROOT

PLAIN = {"envs.errors", "envs.settings", "rma.files", "rma.terminal"}
SETTINGS = {"envs.config", "rma.config", "rma.learn.config"}
MAY_IMPORT = {
    "envs": set(),
    "rma.learn": set(),
    "rma.evaluate": {"envs", "rma.learn"},
    "rma.logs": PLAIN | {"envs.joints"},
    "rma.calibrate": {"envs", "rma.learn", "rma.evaluate", "rma.logs"},
    "rma.deploy": {"envs", "rma.logs.append"} | PLAIN | SETTINGS,
    "rma.export": {"envs", "rma.learn", "rma.deploy.policy", "rma.deploy.safety"},
    "rma.runs": {"envs", "rma.learn"} | PLAIN | SETTINGS,
    "rma.report": {"rma.evaluate", "rma.calibrate", "rma.runs", "envs.joints"} | PLAIN,
    "rma.phases": {"envs", "rma.learn", "rma.evaluate", "rma.logs", "rma.calibrate"}
    | {"rma.runs", "rma.report", "rma.export", "rma.deploy"}
    | PLAIN
    | SETTINGS,
    "rma.studies": {"envs", "rma.evaluate", "rma.logs", "rma.runs", "rma.report", "rma.phases"}
    | PLAIN
    | SETTINGS,
    "rma.bench": {"envs", "rma.learn", "rma.runs", "rma.report", "rma.phases"} | PLAIN | SETTINGS,
    "rma.view": {"envs", "rma.learn", "rma.evaluate", "rma.runs", "rma.phases"} | PLAIN | SETTINGS,
    "rma.cli": {"rma.logs", "rma.deploy", "rma.phases", "rma.bench", "rma.view"} | PLAIN | SETTINGS,
    "experiments": set(),
}


def imports(package):
    for file in (ROOT / package.replace(".", "/")).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_what_it_may(package):
    allowed = tuple(f"{name}." for name in MAY_IMPORT[package] | {package})
    ours = {name for name in imports(package) if name.split(".")[0] in ("rma", "envs")}
    assert ours
    public_api = {"rma"} if package in ("rma.cli", "experiments") else set()
    assert not {name for name in ours - public_api if not f"{name}.".startswith(allowed)}


@pytest.mark.parametrize(
    "code",
    [
        "import rma.logs.read, rma.logs.fetch",
        "import rma, rma.cli; rma.cli.main(['--help']); rma.TeacherConfig()",
    ],
)
def test_logs_and_help_need_neither_jax_nor_mujoco(code):
    check = "; import sys; assert not {'jax', 'mujoco'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code + check], cwd=ROOT, check=True, capture_output=True)


def test_every_public_name_resolves():
    import rma

    assert all(getattr(rma, name) for name in rma.__all__)


def test_every_package_is_installed():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    files = [*ROOT.glob("rma/**/__init__.py"), *ROOT.glob("envs/**/__init__.py")]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in files}
    assert set(setup["options"]["packages"].split()) == found | {"rma.checkpoints"}


def test_every_data_file_is_installed():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    listed = {
        file
        for package, patterns in setup["options.package_data"].items()
        for pattern in patterns.split(",")
        for file in (
            ROOT / package.replace("rma.checkpoints", "checkpoints").replace(".", "/")
        ).glob(pattern.strip())
    }
    files = {
        f for top in ("rma", "envs", "checkpoints") for f in (ROOT / top).rglob("*") if f.is_file()
    }
    assert not {file for file in files - listed if file.suffix not in (".py", ".pyc")}


def test_someone_elses_envs_is_named_as_the_cause(tmp_path):
    (tmp_path / "envs.py").touch()
    done = subprocess.run([sys.executable, "-c", "import rma"], capture_output=True, text=True)
    assert f"finds {tmp_path / 'envs.py'} first" in done.stderr
