"""The manual's commands and programs run, and its links lead somewhere."""

import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import rma
from rma.cli import main
from rma.cli.commands import COMMANDS
from tests.conftest import ROOT

README = ROOT / "README.md"
REFERENCE = ROOT / "docs" / "reference.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page, program):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("&&", "\n").splitlines()
    split = (shlex.split(line, comments=True) for line in lines)
    return [words[1:] for words in split if words[:1] == [program]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_is_understood(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    ran = []
    for command in COMMANDS.values():
        monkeypatch.setattr(command, "run", lambda self: ran.append(self))
    for words in commands(page, "rma"):
        main([word for word in words if word != "--json"])
    assert len(ran) == len(commands(page, "rma"))
    makefile = (ROOT / "Makefile").read_text()
    for words in commands(page, "make"):
        subprocess.run(["make", "--dry-run", *words], check=True, capture_output=True)
        for variable in (word.partition("=")[0] for word in words if "=" in word):
            assert f"$({variable}" in makefile


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            }, link


def test_the_readme_lists_every_page():
    readme = README.read_text("utf-8")
    assert not [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme]


def test_the_reference_lists_every_name_and_every_command():
    reference = REFERENCE.read_text("utf-8")
    assert not [name for name in rma.__all__ if not re.search(rf"`{name}\b", reference)]
    assert not [name for name in COMMANDS if f"| `rma {name}` |" not in reference]


def test_every_page_that_the_code_mentions_exists():
    files = [ROOT / "Makefile", ROOT / "setup.cfg"]
    for folder in ("rma", "envs", "experiments", "examples", "benchmarks"):
        files += [*ROOT.glob(f"{folder}/**/*.py"), *ROOT.glob(f"{folder}/**/*.toml")]
    for file in files:
        for page in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8")):
            assert (ROOT / page).exists(), f"{file} mentions {page}"


BRIEFLY = {
    "play": (["--seconds", "0.2", "--port", "18741"], "0 failures"),
    "eval": (["--episodes", "4"], "test: success"),
    "ablate": (["--episodes", "2"], "z7"),
}


@pytest.mark.parametrize("name", BRIEFLY)
@pytest.mark.slow
def test_the_readmes_commands_on_the_shipped_go2_run(name, capsys):
    (words,) = [words for words in commands(README, "rma") if words[0] == name]
    main([*words, *BRIEFLY[name][0]])
    assert BRIEFLY[name][1] in capsys.readouterr().out


def test_the_readmes_commands_on_logs_run(public_logs, monkeypatch):
    monkeypatch.setenv("RMA_LOG_MIRROR", str(public_logs))
    for words in commands(README, "rma"):
        if words[0] == "logs":
            main([word.replace("my_robot.mcap", "runs/logs/orl-go2/walk-a") for word in words])
    assert [*Path("runs/shipped/go2").glob("logs/walk-b-*/trace.csv")]


@pytest.mark.slow
def test_the_api_pages_programs_run(monkeypatch, capsys):
    """At the smoke preset's sizes, and on a simulated log."""
    from rma.config import PRESETS

    smoke = PRESETS["smoke"]
    small = {
        "TeacherConfig": smoke.teacher,
        "StudentConfig": smoke.student,
        "EvalConfig": smoke.eval,
    }
    for name, config in small.items():
        monkeypatch.setattr(
            rma, name, lambda base=config, **own: replace(base, **own), raising=False
        )
    program = "".join(blocks(REFERENCE, "python"))
    exec(program.replace("my_walk.mcap", str(ROOT / "tests/released/v1/walk.rmalog")), names := {})
    assert rma.load_run("runs/mine").teacher.latent_dim == 4
    assert names["decision"].action.shape == (1, 12) and "success" in capsys.readouterr().out
