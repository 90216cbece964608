"""The limb branch, the intervals, and what the encoder is told in training."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

from envs.mirror import mirror_signals
from envs.tasks.quantities import Quantity
from envs.tasks.task import Setup
from envs.tasks.walk.task import Walk
from rma.learn import intervals
from rma.learn.adaptation_module import Convolutions
from rma.learn.belief import Belief
from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.factory import NetworkFactory
from rma.learn.limb_branch import LimbBranch

KEY = jax.random.PRNGKey(0)
TASK = Walk().set_up(Setup())
READOUTS = TASK.quantities("read-out", TASK.readouts)
FACTORY = NetworkFactory(TASK.spec, TeacherNetworks(), 4, READOUTS[:2])


def sensors(seed):
    """(2 robots, 50 steps, size), near a standing pose."""
    random = np.random.default_rng(seed)
    quat = random.normal([1, 0, 0, 0], 0.1, (2, 50, 4))
    return {
        "joint_pos": random.normal(TASK.robot.home, 0.2, (2, 50, 12)),
        "joint_vel": random.normal(size=(2, 50, 12)),
        "applied_target": random.normal(TASK.robot.home, 0.2, (2, 50, 12)),
        "gyro": random.normal(size=(2, 50, 3)),
        "quat": quat / np.linalg.norm(quat, axis=-1, keepdims=True),
    }


@pytest.fixture(scope="module")
def student():
    source = FACTORY.student(StudentNetwork(), READOUTS)
    params = {"student": jax.jit(lambda: FACTORY.initial_student(KEY, source))()}
    return jax.jit(source.spec.frame), jax.jit(lambda history: source(params, history, {}))


def test_four_readouts_see_no_joint_angle_and_z_and_the_others_do(student):
    frame, estimate = student
    history = frame(sensors(0))
    other_joints = history.at[..., :42].set(frame(sensors(1))[..., :42])
    one, other = estimate(history), estimate(other_joints)
    same = {n for n in one.readouts if np.array_equal(one.readouts[n], other.readouts[n])}
    assert same == {"velocity", "payload", "push", "friction"}
    assert not np.allclose(one.latent, other.latent)


def test_a_mirrored_robot_gets_mirrored_readouts_and_intervals(student):
    frame, estimate = student
    one = estimate(frame(sensors(0)))
    other = estimate(frame(mirror_signals(sensors(0))))
    np.testing.assert_allclose(other.latent, one.latent * np.array([1, -1, 1, -1]), atol=1e-5)
    for name, values in mirror_signals(one.readouts).items():
        np.testing.assert_allclose(other.readouts[name], values, rtol=1e-4, atol=1e-5)
        ends = [mirror_signals(end)[name] for end in one.intervals]
        for found, wanted in zip(other.intervals, np.sort(ends, axis=0), strict=True):
            np.testing.assert_allclose(found[name], wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("group", "hidden"), [("imu", {"gyro", "quat"}), ("joint_errors", {"applied_target"})]
)
def test_what_a_student_goes_without_does_not_come_back_through_the_legs_physics(group, hidden):
    source = FACTORY.student(StudentNetwork(without=(group,)), READOUTS)
    physics = jax.jit(lambda signals: source.spec.frame(signals)[..., 42:])
    own, other = sensors(0), sensors(1)
    unseen = {n for n in own if np.array_equal(physics(own), physics(own | {n: other[n]}))}
    assert unseen == hidden


def test_margins_settle_at_the_5_and_95_percent_quantiles_and_skip_unknown_labels():
    truth = stats.gamma(2).ppf(np.linspace(0.0005, 0.9995, 1000))[:, None]
    truth = np.vstack([truth, np.full((500, 1), np.nan)])
    readouts = np.full_like(truth, 2.0)
    gradient = jax.jit(jax.grad(lambda m: intervals.loss(readouts, m + 0 * readouts, truth)))
    margins = [
        optimize.brentq(lambda m, side=side: gradient(jnp.full(2, m))[side], -3, 3, xtol=1e-3)
        for side in (0, 1)
    ]
    ends = 2 + np.exp(margins) * [-1, 1]
    np.testing.assert_allclose(ends, stats.gamma(2).ppf([0.05, 0.95]), atol=0.03)


def test_the_belief_follows_a_step_with_its_lag_and_its_noise_settles_at_its_size():
    payload = (Quantity("payload", centre=6, scale=2),)
    truth = {"payload": jnp.full((4000, 1), 10.0), "height": jnp.ones((4000, 1))}
    belief = Belief(payload, lag=4, noise=0.3)
    believed = belief.start(4000)
    for step, key in enumerate(jax.random.split(KEY, 30), start=1):
        believed, told = belief.step(key, believed, truth)
        assert told["payload"].mean() == pytest.approx(10 - 4 * 0.8**step, abs=0.04)
    assert told["payload"].std() == pytest.approx(2 * 0.3, rel=0.05)
    assert told["height"] is truth["height"]


@pytest.mark.parametrize("seed", range(4))
def test_an_untrained_student_listens_to_the_foot_that_carries_load(seed):
    """One leg pushes up and says 1 m/s, and the three others hang and say -1 m/s."""
    limbs = TASK.spec.limbs
    own = np.zeros((4, limbs.own_size), np.float32)
    own[:, 0] = [1, -1, -1, -1]
    own[0, limbs.load_index] = 1
    physics = np.r_[own.ravel(), np.zeros(len(limbs.body_mirror))][None, None]
    branch = LimbBranch(limbs, Convolutions(StudentNetwork()), steps=1, symmetric=False)
    features, _ = branch.init_with_output(jax.random.PRNGKey(seed), physics)
    forward_vote = features[0, 0, -3] / 2
    assert forward_vote > 0.7
