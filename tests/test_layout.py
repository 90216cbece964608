"""The import rules of docs/architecture.md, and what gets installed."""

import ast
import configparser
import re
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from tests.conftest import ROOT

PLAIN = {"envs.errors", "envs.settings", "envs.text_files"}
PLAIN |= {"rma.cores", "rma.files", "rma.terminal"}
SETTINGS = {"envs.config", "rma.config", "rma.learn.config", "rma.recipes"}
BASE = PLAIN | SETTINGS
RUNS = BASE | {"envs", "rma.learn", "rma.runs", "rma.report"}
INTERFACE = {f"envs.tasks.{name}" for name in ("environment", "spec", "quantities", "limbs")}
MAY_IMPORT = {
    "envs": set(),
    "rma.learn": INTERFACE | {"envs.errors", "envs.settings"},
    "rma.report": PLAIN,
    "rma.logs": PLAIN | {"envs.joints"},
    "rma.runs": BASE | {"envs", "rma.learn"},
    "rma.train": RUNS | {"rma.evaluate"},
    "rma.evaluate": RUNS | {"rma.logs", "rma.replay.trials"},
    "rma.replay": RUNS | {"rma.evaluate", "rma.logs", "rma.train"},
    "rma.calibrate": RUNS | {"rma.evaluate", "rma.logs", "rma.train", "rma.replay"},
    "rma.deploy": BASE | {"envs", "rma.logs.append"},
    "rma.export": RUNS | {"rma.deploy.go2", "rma.deploy.policy", "rma.deploy.safety"},
    "rma.studies": RUNS | {"rma.evaluate", "rma.logs", "rma.train", "rma.replay"},
    "rma.pipeline": RUNS
    | {"rma.evaluate", "rma.logs", "rma.train", "rma.replay", "rma.export", "rma.deploy"},
    "rma.bench": RUNS | {"rma.train"},
    "rma.view": RUNS | {"rma.evaluate"},
    "rma.cli": BASE
    | {"rma.train", "rma.evaluate", "rma.logs", "rma.replay", "rma.calibrate", "rma.export"}
    | {"rma.deploy", "rma.pipeline", "rma.bench", "rma.view"},
    "experiments": set(),
    "examples": set(),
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
    public_api = {"rma"} if package in ("rma.cli", "experiments", "examples") else set()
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


def test_the_core_is_an_afternoons_reading():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    core = re.findall(r"\]\(\.\./(\S+\.py)\)", page.partition("## Where a change goes")[0])
    assert {"envs/simulator.py", "rma/learn/ppo.py", "rma/train/student.py"} < set(core)
    assert sum(len((ROOT / file).read_text("utf-8").splitlines()) for file in core) < 4000


def test_every_path_on_the_architecture_page_exists():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`((?:rma|envs|tests)/[\w/.]*)`", page)
    assert len(paths) > 40 and not [path for path in paths if not (ROOT / path).exists()]


def test_every_public_name_resolves():
    import rma

    assert all(getattr(rma, name) for name in rma.__all__)


def test_every_package_is_installed():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    files = [*ROOT.glob("rma/**/__init__.py"), *ROOT.glob("envs/**/__init__.py")]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in files}
    assert set(setup["options"]["packages"].split()) == found | {"rma.checkpoints"}


@pytest.mark.parametrize(("python", "wanted"), [("3.13", True), ("3.14", False)])
def test_make_installs_cyclonedds_only_where_it_has_a_wheel(python, wanted):
    machine = {"python_version": python, "python_full_version": f"{python}.0"}
    machine["platform_machine"] = "x86_64"
    lock = (ROOT / "requirements.lock").read_text("utf-8")
    requirement = Requirement(re.search("^cyclonedds.*", lock, re.MULTILINE)[0])
    assert requirement.marker.evaluate(machine) == wanted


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
