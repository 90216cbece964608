"""Which edits, of code and of settings, a study's cache notices."""

import ast
import json
import shutil
from dataclasses import dataclass, field, make_dataclass, replace

import pytest

from envs.settings import parse, read_toml, read_versioned_toml
from envs.worlds import load_world
from rma.config import EvalConfig, StudentConfig, TeacherConfig
from rma.studies import keys
from rma.studies.keys import CANNOT_CHANGE_RESULTS, ROOT, code_fingerprint, keyed

RELEASED_RUN = ROOT / "tests/released/v1/run"


@pytest.mark.parametrize("path", CANNOT_CHANGE_RESULTS)
def test_code_that_is_said_not_to_count_exists(path):
    assert (ROOT / path).exists()


def test_code_that_counts_takes_only_output_and_names_from_code_that_does_not():
    def is_ignored(module):
        names = [path.removesuffix(".py").replace("/", ".") for path in CANNOT_CHANGE_RESULTS]
        return any(f"{module}.".startswith(f"{name}.") for name in names)

    imported = set()
    for file in ROOT.glob("rma/**/*.py"):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        if is_ignored(module) or module == "rma.__main__":
            continue
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert "rma.train.teacher.train_teacher" in imported
    harmless = ("rma.terminal.", "rma.report.", "rma.deploy.policy.INPUTS")
    assert not {name for name in imported if is_ignored(name) and not name.startswith(harmless)}


@pytest.mark.parametrize(
    ("path", "added", "counts"),
    [
        ("rma/report/tables.py", "LIMIT = 2", True),
        ("rma/brand_new/module.py", "LIMIT = 2", True),
        ("envs/tasks/brand_new.py", "LIMIT = 2", True),
        ("rma/report/tables.py", '"""Some prose."""  # And more.', False),
        ("rma/cli/commands.py", "LIMIT = 2", False),
    ],
)
def test_an_edit_of_code_counts_unless_it_is_prose_or_listed(
    path, added, counts, tmp_path, monkeypatch
):
    shutil.copytree(ROOT / "rma/report", tmp_path / "rma/report")
    monkeypatch.setattr(keys, "ROOT", tmp_path)
    before = code_fingerprint()
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    with (tmp_path / path).open("a") as file:
        file.write(f"\n{added}\n")
    assert (code_fingerprint() != before) == counts


def test_settings_of_the_first_release_are_keyed_as_it_keyed_them():
    """It hashed the very values that it wrote to a run's files."""
    for kind, name in (
        (TeacherConfig, "config.toml"),
        (StudentConfig, "students/default/config.toml"),
    ):
        stored = read_toml(RELEASED_RUN / name)
        assert as_json(keyed(parse(kind, stored, name))) == as_json(stored)
    world = RELEASED_RUN / "world.toml"
    assert as_json(keyed(load_world(world))) == as_json(read_versioned_toml(world, 1))
    assert keyed(EvalConfig(episodes=5)) == {"episodes": 5, "seed": 0, "engine": "auto"}


def as_json(values):
    return json.dumps(values, sort_keys=True)


@dataclass(frozen=True)
class Camera:
    rows: int = 48


def next_release(*fields):
    """An EvalConfig with these fields added, or with other defaults."""
    return make_dataclass("EvalConfig", fields, bases=(EvalConfig,), frozen=True, kw_only=True)()


@pytest.mark.parametrize(
    ("default", "other"),
    [
        (field(default=3), 4),
        (field(default=3), None),
        (field(default=None), 0),
        (field(default_factory=dict), {"power": 0.1}),
        (field(default=Camera()), Camera(rows=24)),
    ],
)
def test_a_new_setting_changes_the_key_only_away_from_its_default(default, other):
    config = next_release(("new", object, default))
    assert keyed(config) == keyed(EvalConfig())
    assert keyed(replace(config, new=other)) != keyed(EvalConfig())


def test_a_changed_default_changes_the_key():
    assert keyed(next_release(("episodes", int, 7))) != keyed(EvalConfig())
