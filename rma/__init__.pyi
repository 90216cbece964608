# The public API. lazy_loader reads this file, and accepts only relative imports: a name that is
# defined in envs comes through config.py, errors.py or tasks.py.

from .cli import script as script
from .config import BraxConfig as BraxConfig
from .config import CotrainConfig as CotrainConfig
from .config import EngineName as EngineName
from .config import EvalConfig as EvalConfig
from .config import Jobs as Jobs
from .config import Preset as Preset
from .config import RobotOverrides as RobotOverrides
from .config import Selection as Selection
from .config import StudentConfig as StudentConfig
from .config import TaskConfig as TaskConfig
from .config import TeacherConfig as TeacherConfig
from .errors import InputError as InputError
from .evaluate.evaluation import evaluate_policy as evaluate_policy
from .export.file import export_policy as export_policy
from .learn.config import DistilConfig as DistilConfig
from .learn.config import PPOConfig as PPOConfig
from .learn.config import StudentNetwork as StudentNetwork
from .learn.config import TeacherNetworks as TeacherNetworks
from .learn.distil import Prediction as Prediction
from .learn.methods import Method as Method
from .logs.read import read_log as read_log
from .pipeline.chain import run_all as run_all
from .pipeline.run_report import write_report as write_report
from .replay.cotrain import cotrain as cotrain
from .replay.log_evaluation import compare_on_logs as compare_on_logs
from .replay.log_evaluation import evaluate_log as evaluate_log
from .runs.loaded import load_run as load_run
from .runs.ship import ship_run as ship_run
from .studies.publish import publish_results as publish_results
from .studies.study import run_study as run_study
from .tasks import brax_env as brax_env
from .train.brax import train_brax as train_brax
from .train.student import train_student as train_student
from .train.teacher import train_teacher as train_teacher
