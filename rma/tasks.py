"""The public names from envs, with which a user's file builds a task. They load JAX."""

from envs.factors.row import Drive as Drive
from envs.factors.row import Factor as Factor
from envs.factors.row import Plant as Plant
from envs.factors.row import Sensing as Sensing
from envs.tasks.brax import Brax as Brax
from envs.tasks.walk.gait import Gait as Gait
from envs.tasks.walk.motion import Motion as Motion
from envs.tasks.walk.rewards import Reward as Reward
from envs.tasks.walk.task import Walk as Walk
