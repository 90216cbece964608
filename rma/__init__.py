"""Rapid Motor Adaptation. These names are the public API: see docs/api.md. All else is private.

Each is imported on first use, so that neither `import rma` nor `rma --help` waits for JAX.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envs.as_brax import brax_env as brax_env
    from envs.config import RobotOverrides as RobotOverrides
    from envs.config import TaskConfig as TaskConfig
    from envs.errors import InputError as InputError
    from rma.cli import script as script
    from rma.config import BraxConfig as BraxConfig
    from rma.config import CotrainConfig as CotrainConfig
    from rma.config import EngineName as EngineName
    from rma.config import EvalConfig as EvalConfig
    from rma.config import Jobs as Jobs
    from rma.config import Preset as Preset
    from rma.config import Selection as Selection
    from rma.config import StudentConfig as StudentConfig
    from rma.config import TeacherConfig as TeacherConfig
    from rma.evaluate.evaluation import evaluate_policy as evaluate_policy
    from rma.export.file import export_policy as export_policy
    from rma.learn.config import DistilConfig as DistilConfig
    from rma.learn.config import PPOConfig as PPOConfig
    from rma.learn.config import StudentNetwork as StudentNetwork
    from rma.learn.config import TeacherNetworks as TeacherNetworks
    from rma.learn.methods import Method as Method
    from rma.logs.read import read_log as read_log
    from rma.pipeline.chain import run_all as run_all
    from rma.pipeline.run_report import write_report as write_report
    from rma.replay.cotrain import cotrain as cotrain
    from rma.replay.log_evaluation import compare_on_logs as compare_on_logs
    from rma.replay.log_evaluation import evaluate_log as evaluate_log
    from rma.runs.loaded import load_run as load_run
    from rma.runs.ship import ship_run as ship_run
    from rma.studies.publish import publish_results as publish_results
    from rma.studies.study import run_study as run_study
    from rma.train.brax import train_brax as train_brax
    from rma.train.student import train_student as train_student
    from rma.train.teacher import train_teacher as train_teacher

_HOMES = {
    "BraxConfig": "rma.config",
    "CotrainConfig": "rma.config",
    "DistilConfig": "rma.learn.config",
    "EngineName": "rma.config",
    "EvalConfig": "rma.config",
    "InputError": "envs.errors",
    "Jobs": "rma.config",
    "Method": "rma.learn.methods",
    "PPOConfig": "rma.learn.config",
    "Preset": "rma.config",
    "RobotOverrides": "envs.config",
    "Selection": "rma.config",
    "StudentConfig": "rma.config",
    "StudentNetwork": "rma.learn.config",
    "TaskConfig": "envs.config",
    "TeacherConfig": "rma.config",
    "TeacherNetworks": "rma.learn.config",
    "brax_env": "envs.as_brax",
    "compare_on_logs": "rma.replay.log_evaluation",
    "cotrain": "rma.replay.cotrain",
    "evaluate_log": "rma.replay.log_evaluation",
    "evaluate_policy": "rma.evaluate.evaluation",
    "export_policy": "rma.export.file",
    "load_run": "rma.runs.loaded",
    "publish_results": "rma.studies.publish",
    "read_log": "rma.logs.read",
    "run_all": "rma.pipeline.chain",
    "run_study": "rma.studies.study",
    "script": "rma.cli",
    "ship_run": "rma.runs.ship",
    "train_brax": "rma.train.brax",
    "train_student": "rma.train.student",
    "train_teacher": "rma.train.teacher",
    "write_report": "rma.pipeline.run_report",
}
__all__ = list(_HOMES)

_ENVS = getattr(find_spec("envs"), "origin", None)
if not (_ENVS and Path(_ENVS).with_name("simulator.py").exists()):
    raise ImportError(f"rma needs its own package envs, and finds {_ENVS} first; rename that one")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rma' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
