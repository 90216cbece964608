"""What a command claims for its process: the GPU, and Warp."""

import os
import subprocess
import sys

import pytest

from rma.cli import main
from rma.cli.commands import COMMANDS
from tests.conftest import ROOT

ENGINES = {
    "eval go2": {"auto"},
    "eval go2 --engine mujoco": {"mujoco"},
    "teacher --out r --engine warp": {"warp"},
    "run --preset gpu": {"mjx", "auto"},
    "run --preset gpu --engine mujoco": {"mujoco"},
    "run --student.engine warp": {"auto", "warp"},
    "real2sim go2 --engine mujoco": {"mujoco"},
    "play go2": set(),
    "eval-hardware go2": set(),
}
AS_IT_RUNS = """
import importlib.util, os, sys
from rma.cli import main
from rma.cli.commands import COMMANDS

def run(self):
    return f"{os.environ.get('JAX_PLATFORMS')} {importlib.util.find_spec('warp') is not None}"

COMMANDS[sys.argv[1]].run = run
main()
"""


@pytest.mark.parametrize("words", ENGINES)
def test_a_command_knows_its_engines(words):
    name, *flags = words.split()
    assert COMMANDS[name].from_flags(name, flags).engines() == ENGINES[words]


@pytest.mark.parametrize(
    ("words", "variables", "platforms_and_warp"),
    [
        ("play go2", {}, "cpu False"),
        ("eval go2 --engine mujoco", {}, "cpu False"),
        ("eval go2 --engine mujoco", {"JAX_PLATFORMS": "cuda,cpu"}, "cuda,cpu False"),
        ("eval go2", {}, "None False"),
        ("eval go2 --engine warp", {}, "None True"),
        ("study file.toml", {}, "None True"),
    ],
)
def test_it_takes_the_gpu_and_warp_only_if_it_may_use_them(
    words, variables, platforms_and_warp, tmp_path
):
    (tmp_path / "warp.py").touch()
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    environment |= variables | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", AS_IT_RUNS, *words.split()]
    assert (
        subprocess.check_output(command, env=environment, text=True).strip() == platforms_and_warp
    )


def test_ctrl_c_inside_a_call_to_the_host_ends_a_command_as_any_other_does(monkeypatch, capsys):
    def run(self):
        raise RuntimeError("UNKNOWN: KeyboardInterrupt: ")

    monkeypatch.setattr(COMMANDS["bench"], "run", run)
    with pytest.raises(SystemExit, match="130"):
        main(["bench"])
    assert "rma: interrupted" in capsys.readouterr().err
