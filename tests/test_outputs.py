"""No command replaces a file that it did not write."""

import shutil
from pathlib import Path

import pytest

import rma
from rma.cli import main
from rma.deploy.launch import pending_trials
from rma.report import findings
from tests.conftest import ROOT
from tests.logs import samples


@pytest.mark.parametrize(
    "command",
    [
        "logs eval go2 walk.csv --trace theirs.csv",
        "logs eval go2 walk.csv --trace theirs.toml",
        "logs inspect walk.csv --draft theirs.toml",
        "logs convert walk.csv --out theirs.rmalog",
        "record go2 --out theirs.rmalog",
        "export go2 --out theirs.onnx",
        "video go2 --out theirs.mp4",
        "excite --out theirs.csv",
        "sysid walk.csv --out theirs.toml",
        "actuator walk.csv --out theirs.toml",
        "cotrain go2 --logs walk.csv --out theirs",
        "finetune go2 --stand-in nominal --out theirs",
        "real2sim go2 --stand-ins nominal --out theirs",
        "teacher --out theirs",
    ],
)
def test_someone_elses_file_is_refused_as_an_output(command, capsys):
    recording = samples.write_csv(Path("walk.csv"), samples.named()).read_bytes()
    theirs = Path(command.split()[-1])
    theirs.write_bytes(recording)
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert theirs.read_bytes() == recording and str(theirs) in capsys.readouterr().err


def test_a_trace_replaces_an_earlier_trace():
    log = samples.write_csv(Path("walk.csv"), samples.named())
    rma.evaluate_log("go2", log, trace="out.csv")
    rma.evaluate_log("go2", log, payload=2, trace="out.csv")
    assert "true_payload" in Path("out.csv").read_text()


def test_an_export_may_replace_one_of_the_first_release(monkeypatch):
    shutil.copy(ROOT / "tests/released/v1/policy.onnx", "policy.onnx")
    monkeypatch.setattr("rma.export.graph.build", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):  # It got as far as building the graph.
        rma.export_policy("go2", "policy.onnx")


def test_the_runner_does_not_record_over_a_file_that_is_no_log():
    Path("rubber-empty-1.rmalog").write_text("time,q0\n0,1\n")
    with pytest.raises(rma.InputError, match=r"rubber-empty-1\.rmalog exists"):
        pending_trials("readouts", Path())


def test_a_report_removes_only_its_own_old_figures():
    plot = findings.Plot("old", "", findings.panels(1, 1)[0])
    findings.write(Path(), "A report", findings.Findings((plot,)))
    plot.figure.savefig("figures/mine.pdf")
    findings.write(Path(), "A report", findings.Findings())
    assert [path.name for path in Path("figures").iterdir()] == ["mine.pdf"]
