"""Rapid Motor Adaptation. The names below are the public API, and each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envs.config import RobotOverrides as RobotOverrides
    from envs.errors import InputError as InputError
    from rma.bench.run import benchmark as benchmark
    from rma.cli import script as script
    from rma.config import BenchConfig as BenchConfig
    from rma.config import ChirpConfig as ChirpConfig
    from rma.config import CotrainConfig as CotrainConfig
    from rma.config import DeployConfig as DeployConfig
    from rma.config import EngineName as EngineName
    from rma.config import EvalConfig as EvalConfig
    from rma.config import FinetuneConfig as FinetuneConfig
    from rma.config import FitConfig as FitConfig
    from rma.config import Jobs as Jobs
    from rma.config import LoopConfig as LoopConfig
    from rma.config import Preset as Preset
    from rma.config import RecordConfig as RecordConfig
    from rma.config import Selection as Selection
    from rma.config import SimulatedRobotConfig as SimulatedRobotConfig
    from rma.config import StudentConfig as StudentConfig
    from rma.config import TeacherConfig as TeacherConfig
    from rma.deploy.launch import deploy_policy as deploy_policy
    from rma.deploy.simulated import simulate_robot as simulate_robot
    from rma.learn.methods import Method as Method
    from rma.logs.fetch import fetch_logs as fetch_logs
    from rma.logs.inspect import convert_log as convert_log
    from rma.logs.inspect import inspect_log as inspect_log
    from rma.logs.read import read_log as read_log
    from rma.phases.ablate import ablate_latent as ablate_latent
    from rma.phases.actuator import train_actuator as train_actuator
    from rma.phases.catalogue import describe_robot as describe_robot
    from rma.phases.catalogue import describe_worlds as describe_worlds
    from rma.phases.chain import run_all as run_all
    from rma.phases.cotrain import cotrain as cotrain
    from rma.phases.evaluation import evaluate_policy as evaluate_policy
    from rma.phases.excite import write_chirp as write_chirp
    from rma.phases.export import export_policy as export_policy
    from rma.phases.export import preflight as preflight
    from rma.phases.finetune import finetune as finetune
    from rma.phases.gap import measure_gap as measure_gap
    from rma.phases.hardware import compare_on_logs as compare_on_logs
    from rma.phases.hardware import evaluate_log as evaluate_log
    from rma.phases.on_robot import evaluate_on_robot as evaluate_on_robot
    from rma.phases.publish import publish as publish
    from rma.phases.real2sim import close_loop as close_loop
    from rma.phases.record import record_log as record_log
    from rma.phases.report import write_report as write_report
    from rma.phases.select import select_policy as select_policy
    from rma.phases.student import train_student as train_student
    from rma.phases.sweep import rank_effects as rank_effects
    from rma.phases.sweep import sweep_factor as sweep_factor
    from rma.phases.sysid import identify_robot as identify_robot
    from rma.phases.teacher import train_teacher as train_teacher
    from rma.studies.publish import publish_results as publish_results
    from rma.studies.study import run_study as run_study

_HOMES = {
    "BenchConfig": "rma.config",
    "ChirpConfig": "rma.config",
    "CotrainConfig": "rma.config",
    "DeployConfig": "rma.config",
    "EngineName": "rma.config",
    "EvalConfig": "rma.config",
    "FinetuneConfig": "rma.config",
    "FitConfig": "rma.config",
    "InputError": "envs.errors",
    "Jobs": "rma.config",
    "LoopConfig": "rma.config",
    "Method": "rma.learn.methods",
    "Preset": "rma.config",
    "RecordConfig": "rma.config",
    "RobotOverrides": "envs.config",
    "Selection": "rma.config",
    "SimulatedRobotConfig": "rma.config",
    "StudentConfig": "rma.config",
    "TeacherConfig": "rma.config",
    "ablate_latent": "rma.phases.ablate",
    "benchmark": "rma.bench.run",
    "close_loop": "rma.phases.real2sim",
    "compare_on_logs": "rma.phases.hardware",
    "convert_log": "rma.logs.inspect",
    "cotrain": "rma.phases.cotrain",
    "deploy_policy": "rma.deploy.launch",
    "describe_robot": "rma.phases.catalogue",
    "describe_worlds": "rma.phases.catalogue",
    "evaluate_log": "rma.phases.hardware",
    "evaluate_on_robot": "rma.phases.on_robot",
    "evaluate_policy": "rma.phases.evaluation",
    "export_policy": "rma.phases.export",
    "fetch_logs": "rma.logs.fetch",
    "finetune": "rma.phases.finetune",
    "identify_robot": "rma.phases.sysid",
    "inspect_log": "rma.logs.inspect",
    "measure_gap": "rma.phases.gap",
    "preflight": "rma.phases.export",
    "publish": "rma.phases.publish",
    "publish_results": "rma.studies.publish",
    "rank_effects": "rma.phases.sweep",
    "read_log": "rma.logs.read",
    "record_log": "rma.phases.record",
    "run_all": "rma.phases.chain",
    "run_study": "rma.studies.study",
    "script": "rma.cli",
    "select_policy": "rma.phases.select",
    "simulate_robot": "rma.deploy.simulated",
    "sweep_factor": "rma.phases.sweep",
    "train_actuator": "rma.phases.actuator",
    "train_student": "rma.phases.student",
    "train_teacher": "rma.phases.teacher",
    "write_chirp": "rma.phases.excite",
    "write_report": "rma.phases.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rma' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
