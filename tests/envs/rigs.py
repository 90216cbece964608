"""Simulators with chosen factors. MJX is slow to compile, so each is built once."""

from dataclasses import replace
from functools import cache

import jax
import numpy as np

from envs.config import CORE_FACTORS
from envs.factors import FACTORS
from envs.robots import load_robot
from envs.simulator import Simulator
from envs.world import Draw, Noise, World

GO2 = load_robot("go2")
STIFF = replace(GO2, kp=150, kd=4)
"""Without a controller the real gains sway under a load, and topple on a slope."""
FRICTIONLESS = replace(GO2, mjcf=GO2.mjcf.replace(' frictionloss="0.2"', ""))
COUNT = 4
KEY = jax.random.PRNGKey(0)
QUIET = Noise(0, 0, 0, 0, 0)


class Rig:
    """By default one physics step to a control step, so that tests can see each."""

    def __init__(
        self,
        *names,
        engine="mujoco",
        dt=0.01,
        period=None,
        hung=False,
        count=COUNT,
        robot=GO2,
        **world,
    ):
        spans = {name: (FACTORS[name].nominal,) * 2 for name in names}
        spans |= {name: (0, 0.03) for name in names if FACTORS[name].whole_steps}
        world = World({name: Draw(span) for name, span in spans.items()}, QUIET, dt, **world)
        self.simulator = Simulator(robot, world, engine, period or dt, hung=hung)
        self.names, self.count, self.robot = names, count, robot
        self._step, self._start = jax.jit(self.simulator.step), jax.jit(self.simulator.start)

    def values(self, **chosen):
        """Nominal but for those chosen: one value for all robots, or one for each."""
        assert set(chosen) <= set(self.names)
        drawn = {}
        for name in self.names:
            value = np.asarray(chosen.get(name, FACTORS[name].nominal), np.float32)
            value = value[:, None] if value.ndim == 1 else value
            drawn[name] = np.broadcast_to(value, (self.count, FACTORS[name].size))
        return drawn

    def set_down(self, qpos, lean=False, **factors):
        simulator = self.simulator

        def set_down(qpos, drawn):
            values = simulator.world.in_force(drawn, 0 * qpos[:, 0], self.robot)
            return simulator.ground.set_down(qpos, values, lean)

        return jax.jit(set_down)(qpos, self.values(**factors))

    def start(self, height=None, qpos=None, qvel=0.0, **factors):
        standing = [
            0,
            0,
            self.robot.reach if height is None else height,
            1,
            0,
            0,
            0,
            *self.robot.home,
        ]
        qpos = np.broadcast_to(np.float32(standing if qpos is None else qpos), (self.count, 19))
        qvel = np.broadcast_to(np.float32(qvel), (self.count, 18))
        return self._start(KEY, qpos, qvel, qpos[:, 7:], self.values(**factors))

    def course(self, state, targets):
        """The state after each of these targets."""
        first, states = int(state.steps[0]), []
        for step, target in enumerate(targets, start=first):
            target = np.broadcast_to(np.float32(target), (self.count, 12))
            state = self._step(np.array([1, step], np.uint32), state, target)
            states.append(state)
        return states

    def hold(self, state, steps, targets=None):
        return self.course(state, [self.robot.home if targets is None else targets] * steps)[-1]


@cache
def rig(engine, hung=False):
    return Rig(*CORE_FACTORS, engine=engine, hung=hung)


def stacked(states):
    """With time as the first axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *jax.device_get(states))
