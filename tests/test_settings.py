"""Settings files as people type and save them, and the limit of every count."""

import dataclasses
import re
import typing
from pathlib import Path

import pytest
from annotated_types import Le, Lt

import rma
from envs.errors import InputError
from envs.settings import override, read_toml
from envs.worlds import load_world
from rma import config
from rma.cli import main
from rma.config import Selection
from rma.runs.run import create_run
from rma.studies.plan import read_plan
from rma.train.plan import plan_run

CLEAN = """# Zürich's "floor"
world = "my “own”\u00a0#1.toml"
privileged = ["friction", "payload"]

[ppo]
discount = 0.97
linear_curriculum = true

[overrides]
home = [0.0, 0.8, -1.5]
"""
TYPED = {
    "no-break spaces": CLEAN.replace(" = ", "\u00a0=\u202f").encode(),
    "invisible marks": CLEAN.replace("[ppo]", "\ufeff[ppo]\u200b").encode(),
    "curly quotes": CLEAN.replace('"friction", "payload"', "“friction”, ‘payload’").encode(),
    "a true minus": CLEAN.replace("-1.5", "\u22121.5").encode(),
    "full width": CLEAN.replace("= [0.0,", "＝\u3000［0.0，").encode(),
    "bare points": CLEAN.replace("0.97", ".97").replace("0.0,", "0.,").encode(),
    "Python's True": CLEAN.replace("true", "True").encode(),
    "a Markdown fence": f"```toml\n{CLEAN}```\n".encode(),
    "carriage returns": CLEAN.replace("\n", "\r").encode(),
    "PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "an old Notepad": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("way", TYPED)
def test_a_file_as_it_is_typed_or_saved_is_the_clean_file(way):
    Path("clean.toml").write_text(CLEAN, "utf-8")
    Path("typed.toml").write_bytes(TYPED[way])
    assert read_toml(Path("typed.toml")) == read_toml(Path("clean.toml"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("clip = 0,2", "with a point"),
        ("environments = 4 096", "no separators"),
        ("environments = 10⁴", "a number alone"),
        ("clip = 0.2 rad", "a number alone"),
        ("clip =", "give the key a value"),
        ("world = rough", "put text in quotes"),
        ('world = "C:\\Users\\me.toml"', "single quotes"),
        ("sizes = (1, 2)", "square brackets"),
        ("sizes = [1, 2", "Unclosed array"),
        ("clip: 0.2", "Expected '='"),
        ("epochs = 3", "given twice"),
        ("clip = -1", "ppo.clip: Input should be greater than 0"),
        ("clip = true", "ppo.clip: Input should be a number"),
        ("clips = 0.2", "unknown key 'ppo.clips'"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, cause, capsys):
    Path("mine.toml").write_text(f"privileged = [\n'push']\n[ppo]\nepochs = 2\n{line}\n", "utf-8")
    with pytest.raises(SystemExit):
        main(["teacher", "--out", "r", "--config", "mine.toml"])
    said = capsys.readouterr().err
    assert "mine.toml" in said and "line 5" in said and cause in said


def test_a_runs_config_repeats_its_world_as_it_was(monkeypatch):
    Path("mine.toml").write_text("[factors]\npayload = 3")
    create_run(plan_run(Path("first"), rma.TeacherConfig(world="mine.toml")))
    Path("mine.toml").write_text("[factors]\npayload = 5")
    worlds = []
    monkeypatch.setattr("rma.train_teacher", lambda out, config: worlds.append(config.world))
    again = ["teacher", "--out", "second", "--config", "first/config.toml"]
    main(again)
    main([*again, "--world", "mine.toml"])
    assert [load_world(world).bounds["payload"] for world in worlds] == [(3, 3), (5, 5)]


def test_an_empty_config_is_not_taken_for_the_defaults(capsys):
    Path("mine.toml").touch()
    with pytest.raises(SystemExit):
        main(["teacher", "--out", "r", "--config", "mine.toml"])
    assert "mine.toml is empty" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "[factors]\npayload = true",
        "[factors]\npayload = [false, 3]",
        "[noise]\ngyro = false",
        '[[events]]\nat = true\nfactor = "friction"\nvalue = 1',
    ],
)
def test_true_is_no_number_in_a_world(text):
    Path("world.toml").write_text(text)
    with pytest.raises(InputError, match=r"should be a number.*line 2"):
        load_world("world.toml")


def test_true_is_no_number_in_a_study_or_in_python():
    Path("study.toml").write_text('[grid]\n"teacher.latent_dim" = [true]')
    with pytest.raises(InputError, match="latent_dim: Input should be a number"):
        read_plan(Path("study.toml"), "cpu", Selection())
    with pytest.raises(InputError, match=r"policy\.1: Input should be a number"):
        override(rma.TeacherNetworks(policy=(8, True)), {}, "networks")
    assert override(rma.PPOConfig(), {"linear_curriculum": True, "clip": 1}, "ppo").clip == 1


def unbounded(kind, name):
    """The names of the whole numbers within this type that have no upper limit."""
    parts = typing.get_args(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        for field, inner in typing.get_type_hints(kind, include_extras=True).items():
            yield from unbounded(inner, f"{name}.{field}")
    elif kind is int:
        yield name
    elif not any(isinstance(part, Le | Lt) for part in parts):
        for part in parts:
            yield from unbounded(part, name)


def test_every_count_has_a_limit():
    kinds = [kind for kind in vars(config).values() if dataclasses.is_dataclass(kind)]
    kinds = [kind for kind in kinds if kind.__module__.startswith(("rma", "envs"))]
    assert len(kinds) > 20
    assert not [name for kind in kinds for name in unbounded(kind, kind.__name__)]


@pytest.mark.parametrize(
    ("error", "is_memory"),
    [
        (MemoryError(), True),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes"), True),
        (RuntimeError("a bug"), False),
    ],
)
def test_running_out_of_memory_is_one_message(error, is_memory, monkeypatch, capsys):
    def fail(self):
        raise error

    monkeypatch.setattr("rma.cli.logs.Inspect.run", fail)
    with pytest.raises(SystemExit if is_memory else RuntimeError):
        main(["logs", "inspect", "long.csv"])
    assert bool(re.fullmatch("rma: out of memory.*\n", capsys.readouterr().err)) == is_memory
