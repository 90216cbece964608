"""What the command says and sets up before it runs anything."""

import os
import re
import subprocess
import sys

import pytest

from rma.cli import main, process
from rma.cli.commands import COMMANDS
from tests.conftest import ROOT


@pytest.mark.parametrize("words", ["", "--help", "-h", "help", "logs", "logs --help"])
def test_the_help_lists_every_command_once_and_the_three_main_uses_first(words, capsys):
    main(words.split())
    text = capsys.readouterr().out
    titles = re.findall(r"^[A-Z].*", text, re.MULTILINE)
    assert titles[:3] == [
        "Reproduce the paper",
        "Ablate the latent",
        "Evaluate students on hardware logs",
    ]
    listed = re.findall(r"^  (\w\S*(?: \w+)?)  ", text, re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)


def test_the_examples_in_the_help_are_understood(capsys):
    main(["--help"])
    examples = re.findall(r"\$ rma (logs \w+|\w+) (.*)", capsys.readouterr().out)
    assert len(examples) >= 3
    for name, flags in examples:
        command = COMMANDS[name].from_flags(name, flags.split())
        assert name != "study" or (ROOT / command.file).is_file()


COMPILES = """
import sys
from rma.cli.process import keep_compiled_programs
keep_compiled_programs()
import jax
jax.jit(lambda x: x + int(sys.argv[1]))(1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache on Linux")
def test_a_cache_without_a_limit_is_kept_and_does_not_block_the_usual_one(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["XDG_CACHE_HOME"] = str(tmp_path)
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    environment["JAX_RAISE_PERSISTENT_CACHE_ERRORS"] = "true"
    for number, limit in enumerate([{"JAX_COMPILATION_CACHE_MAX_SIZE": "-1"}, {}], start=1):
        command = [sys.executable, "-c", COMPILES, str(number)]
        subprocess.run(command, env=environment | limit, cwd=ROOT, check=True)
        assert len(list(tmp_path.rglob("*lambda*-cache"))) == number


def test_a_study_takes_no_program_that_was_compiled_for_other_threads(monkeypatch):
    def cache(**variables):
        monkeypatch.setattr(os, "environ", variables)
        process.keep_compiled_programs()
        usual = os.environ["JAX_COMPILATION_CACHE_DIR"]
        process.round_alike_on_any_number_of_cores()
        monkeypatch.undo()
        return usual, variables["JAX_COMPILATION_CACHE_DIR"]

    assert len({*cache(), *cache(PJRT_NPROC="1")}) == 3
    assert cache(JAX_COMPILATION_CACHE_DIR="mine") == ("mine", "mine")
