import csv

import jax.numpy as jnp
import numpy as np
import pytest

import rma
from envs.factors import FACTORS
from envs.world import World
from envs.worlds import load_world
from rma.evaluate import sweep_worlds
from rma.evaluate.sweep import rank_effects, sweep_factor
from tests.envs.rigs import GO2, KEY

FEW = rma.EvalConfig(episodes=24)
USUAL = [load_world(name).for_mass(GO2.mass) for name in ("train", "test", "harsh")]


@pytest.mark.parametrize("name", [name for name in FACTORS if name != "tread"])
def test_no_other_factor_moves_with_the_swept_one(name):
    """In train the push is capped by friction and payload, and the load moves the centre."""
    factor, train = FACTORS[name], USUAL[0]
    values = sweep_worlds.usual_values(factor, USUAL)
    drawn = train.draw(KEY, 50)
    before = train.in_force(drawn, jnp.zeros(50), GO2)
    worlds = sweep_worlds.holding(train, factor, values)
    assert len(values) > 2 and len({world.physics_dt for world in worlds}) == 1
    for index in (0, -1):
        after = worlds[index].in_force(drawn, jnp.zeros(50), GO2)
        held = np.linalg.norm(after[name], axis=1) if factor.planar else after[name]
        np.testing.assert_allclose(held, values[index], rtol=1e-6)
        assert all(np.array_equal(after[other], before[other]) for other in FACTORS.keys() - {name})


def test_a_sweep_takes_the_longest_step_that_resolves_its_values():
    for values, step in (([0, 0.02], 0.01), ([0, 0.005], 0.0025), ([0.001, 0.003], 0.001)):
        assert sweep_worlds.holding(World(), FACTORS["jitter"], values)[0].physics_dt == step


def test_a_sweep_finds_the_load_that_the_robot_cannot_carry(tmp_path):
    result = sweep_factor("go2", "payload", [80, 2], config=FEW)
    light, heavy = result.points
    assert (light.value, heavy.value, heavy.success_rate) == (
        2,
        80,
        0,
    ) and light.success_rate > 0.85
    assert result.training_range == (0, 12)
    assert heavy.success_rate_interval == pytest.approx((0, 1.96**2 / (24 + 1.96**2)), abs=1e-3)
    with (tmp_path / result.table).open() as file:
        rows = [(float(r["payload"]), float(r["success_rate"])) for r in csv.DictReader(file)]
    assert rows == [(2, pytest.approx(light.success_rate)), (80, 0)]
    assert result.report.startswith("runs") and "<img" in (tmp_path / result.report).read_text()


@pytest.mark.slow
def test_effects_are_ranked_by_what_each_costs_alone(tmp_path):
    (tmp_path / "mine.toml").write_text(
        "[factors]\nencoder_step = 1e-5\ndropout = 0.9\npayload = [17, 18]\n"
    )
    result = rank_effects("go2", world="mine.toml", config=FEW)
    lost = {effect.factor: effect.reward_lost for effect in result.effects}
    assert list(lost) == ["dropout", "payload", "encoder_step"]
    assert lost["dropout"] > 0.3 and abs(lost["encoder_step"]) < 0.01
    assert [effect.training_range for effect in result.effects] == [None, (0, 12), None]
    assert result.nominal.success_rate > 0.85


@pytest.mark.slow
def test_an_effect_is_not_charged_for_its_worlds_own_command(tmp_path):
    (tmp_path / "fast.toml").write_text("command = [2, 0, 0]\n[factors]\nencoder_step = 1e-5\n")
    (effect,) = rank_effects("go2", world="fast.toml", config=FEW).effects
    assert abs(effect.reward_lost) < 0.03


@pytest.mark.parametrize("world", ["stairs-validation", "harsh"])
def test_an_effect_is_compared_on_the_same_steps_and_with_the_same_load(world):
    def in_force(world):
        return world.in_force(world.draw(KEY, 5), jnp.zeros(5), GO2)

    source = load_world(world).for_mass(GO2.mass)
    ranked = source.factors.keys() - sweep_worlds.course_factors(source).keys()
    assert len(ranked) > 15
    for name in ranked:
        alone = sweep_worlds.alone(source, name, 0.01)
        on, off = in_force(alone), in_force(sweep_worlds.switched_off(alone, name))
        np.testing.assert_allclose(off[name], FACTORS[name].nominal)
        assert all(np.array_equal(on[other], off[other]) for other in FACTORS.keys() - {name})
