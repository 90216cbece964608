"""A mistake exits with 2 and one message, before anything is compiled or written."""

import io
import re

import jax
import pytest

from rma.cli import main
from rma.cli.commands import COMMANDS
from rma.runs.run import SHIPPED

MISTAKES = {
    "walk": "unknown command 'walk'.*run, teacher, student",
    "logs plot": "unknown command 'logs plot'.*logs fetch, logs inspect",
    "teacher --out r --latent 4": r"unknown flag '--latent'.*--latent-dim.*--ppo\.\*",
    "teacher --out r --ppo.epoch 4": r"unknown flag.*--ppo\.epochs",
    "teacher --out r --engine bullet": "bullet.*auto.*mjx.*mujoco",
    "teacher --out r --world moon": "unknown world 'moon'.*harsh.*train, validation",
    "teacher --out r --robot spot": "unknown robot 'spot'.*go2",
    "teacher --out r --task swim": "unknown task 'swim'.*walk, paper.*py file",
    "run --out r --task absent.py": "unknown task 'absent.py'",
    "teacher --out r --task x.py --task.published": "cannot go with x.py",
    "teacher --out r --task.weights power": "a number after each name",
    "teacher --out r --latent-dim -1": "latent_dim.*greater than or equal to 0",
    "teacher --out r --steps 0": "steps.*greater than 0",
    "teacher --out r --steps many": "--steps",
    "teacher --out r --ppo.discount 1.5": r"ppo\.discount.*less than or equal to 1",
    "teacher --out r --ppo.minibatches 7": r"minibatches \(7\) must divide",
    "teacher --out r --task.control-dt 0.015": "not a whole number of physics steps",
    "teacher --out r --privileged mass": "unknown privileged value 'mass'.*friction, .*payload",
    "teacher --out r --config typo.toml": r"typo\.toml: unknown key 'ppo\.epoch'.*epochs",
    "teacher --out r --config absent.toml": r"cannot read absent\.toml",
    "teacher --out r --init-from nowhere": "unknown run 'nowhere'.*go2",
    "teacher --out r --init-from go2 --latent-dim 3": "does not fit.*needs shape",
    "teacher --out .": "exists and is not a run",
    "teacher --out SHIPPED/new": "never written to",
    "teacher": "--out",
    "teacher --out r --hosts.count 2": "--hosts.index must be given",
    "teacher --out r --hosts.count 2 --hosts.index 1 --hosts.address 80": "HOST:PORT",
    "study typo.toml --jobs.gpus 1": "only jobs on slurm",
    "bench --rounds 1": "rounds.*greater than or equal to 2",
    "student go2": "never written to.*--out",
    "student go2 --out SHIPPED/new": "never written to",
    "student go2 --out typo.toml": "exists and is not a run",
    "student go2 --out r --init-from nowhere": "unknown run 'nowhere'",
    "eval go2 nowhere": "unknown run 'nowhere'",
    "eval go2 go2:other": "unknown student 'other'",
    "student nowhere": "unknown run 'nowhere'.*go2",
    "run --out r --preset huge": "unknown preset 'huge'.*smoke, quick",
    "run --out r --student.readouts friction": "must include payload, push, velocity",
    "run --out r --eval.episodes 0": r"eval\.episodes.*greater than 0",
    "eval go2 --policy oracle": "oracle.*teacher.*student.*no-adapt",
    "eval go2:other": "unknown student 'other'.*go2:default",
    "eval go2 --episodes 1e9": "episodes.*less than or equal to 100000",
    "teacher --out r --ppo.environments 1e7": r"ppo\.environments.*less than or equal to 1000000",
    "teacher --out r --hosts.count 1e9": "--hosts.count must be from 1 to 10,000",
    "eval go2 --seed -1": "seed.*greater than or equal to 0",
    "sweep go2 --factor mud": "unknown factor 'mud'.*friction.*dropout",
    "sweep go2 --values 1 2": "--values needs a --factor",
    "sweep go2 --factor friction --values -1": r"values: -1 must lie within \[0.001, 10\]",
    "sweep go2 --factor delay --values 0.0001": "values: 0.0001 s is not a whole number",
    "sweep go2 --world nominal": "nothing to rank",
    "study typo.toml": r"typo\.toml: unknown key 'ppo'.*grid",
    "sweep go2 --factor payload_left": "nominal has no load to move",
    "play nowhere": "unknown run 'nowhere'.*go2",
    "play go2 --port 80": "port.*greater than or equal to 1024",
    "video go2 --out walk.avi": r"must end in \.mp4, \.webp or \.gif",
    "worlds moon": "unknown world 'moon'",
    "robot typo.toml": r"typo\.toml does not fit: it is not well-formed XML",
    "logs eval go2 nowhere": "no log at nowhere",
    "logs eval go2 . --layout ros": "unknown layout 'ros'.*orl",
    "logs eval go2 .": "holds no file of a known kind",
    "logs eval go2 a b --trace t.csv": "--trace is for one student on one log",
    "logs eval go2 a --payload nan": "payload",
    "logs inspect a --rate 0": "--rate must be a positive number",
    "logs convert a --out a.csv": r"must end in \.rmalog",
    "record go2 --seconds 1e9": "4 hours at most",
    "cotrain go2 --logs nowhere --out new": "no log at nowhere",
    "gap go2 nowhere": "no log at nowhere",
    "sysid nowhere": "no log at nowhere",
    "sysid a --out typo.toml": "must be a new file",
    "sysid a --run go2 --robot a1": "a run has its own robot",
    "sysid a --held-out 0": "held_out.*greater than 0",
    "excite --out chirp.txt": r"ends in \.csv",
    "excite --highest-hz 40": "highest_hz.*less than or equal to 15",
    "finetune go2 --out new": "either --logs.*or a --stand-in",
    "finetune go2 --out . --stand-in nominal": "exists, and fine-tuning writes a new run",
    "select go2 go2": "each a policy of its own",
    "real2sim go2 --stand-ins moon": "unknown world 'moon'",
    "export go2 --out policy.pt": r"must end in \.onnx",
    "preflight typo.toml": "is no ONNX file",
    "deploy p.onnx --interface eth0 --slowdown 2": "for the simulated robot",
    "deploy p.onnx --domain 0": "domain.*greater than or equal to 1",
    "eval-hardware go2 --interface lo": "unknown network interface 'lo'",
    "eval-hardware go2 --trials typo.toml": r"typo\.toml: unknown key 'ppo'",
}


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake(command, tmp_path, capsys, caplog):
    (tmp_path / "typo.toml").write_text("[ppo]\nepoch = 4\n")
    with jax.log_compiles(), pytest.raises(SystemExit) as stop:
        main([word.replace("SHIPPED", str(SHIPPED)) for word in command.split()])
    out, err = capsys.readouterr()
    assert stop.value.code == 2 and out == ""
    assert re.search(MISTAKES[command], err, re.DOTALL)
    assert [path.name for path in tmp_path.iterdir()] == ["typo.toml"]
    assert not re.search(r"Compiling.*(initial_state|collect|learn|run_batch)", caplog.text)


def test_flags_override_a_config_file_which_overrides_defaults(tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text("seed = 3\nlatent_dim = 2\n[ppo]\nepochs = 9\n")
    given = []
    monkeypatch.setattr("rma.train_teacher", lambda out, config: given.append(config))
    main(["teacher", "--out", "r", "--config=mine.toml", "--seed", "5", "--steps", "2e6"])
    (config,) = given
    assert (config.seed, config.latent_dim, config.steps) == (5, 2, 2_000_000)
    assert (config.ppo.epochs, config.ppo.clip) == (9, 0.2)


def test_the_task_flag_sets_the_name_and_keeps_the_tasks_other_settings(tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text(
        '[task]\nname = "a.py"\ngait_hz = 2\nweights = { power = 0.5 }\n'
    )
    tasks = []
    monkeypatch.setattr("rma.train_teacher", lambda out, config: tasks.append(config.task))
    monkeypatch.setattr("rma.run_all", lambda out, preset: tasks.append(preset.teacher.task))
    for command in (
        "teacher --out r",
        "teacher --out r --config mine.toml",
        "teacher --out r --config mine.toml --task b.py --task.weights power 0.1",
        "run --task paper --teacher.task.gait-hz 3",
    ):
        main(command.split())
    assert [(task.name, task.gait_hz, task.weights) for task in tasks] == [
        ("walk", 3.5, {}),
        ("a.py", 2, {"power": 0.5}),
        ("b.py", 2, {"power": 0.1}),
        ("paper", 3, {}),
    ]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_that_the_help_lists_is_known(name, capsys):
    with pytest.raises(SystemExit):
        main([*name.split(), "--help"])
    listed = re.findall(r"^\W{0,2}(--\w[\w.-]*)", capsys.readouterr().out, re.MULTILINE)
    assert listed
    with pytest.raises(SystemExit) as ended:
        main([*name.split(), "--help", *listed])
    assert "unknown flag" not in capsys.readouterr().err, ended


def test_a_result_is_printed_where_the_locale_is_ascii(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    main(["worlds", "train"])
    terminal.seek(0)
    assert "N\\xb7m" in terminal.read()
