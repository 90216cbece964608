"""RMA on a task that is no quadruped: push a cart of unknown mass and friction along a path.

rma run --out runs/cart --task examples/cart.py --teacher.steps 600000

Run as a program, it trains the same Env through `rma.train_brax` instead.
"""

import jax
import jax.numpy as jnp
from brax.envs.base import Env, State
from jax import Array

import rma

DT = 0.05
FORCE = 20.0


class Cart(Env):
    """The wanted speed is a sine. The force that it takes depends on both hidden values."""

    action_size = 1
    backend = "jax"

    def __init__(self, heaviest: float = 4.0, roughest: float = 8.0) -> None:
        """The most mass, in kg, and the most viscous friction, in N·s/m."""
        self._least = jnp.array([0.5, 0.0])
        self._most = jnp.array([heaviest, roughest])

    @property
    def observation_size(self) -> dict[str, int]:
        return {"state": 3, "mass": 1, "friction": 1}

    def reset(self, rng: Array) -> State:
        body_key, phase_key = jax.random.split(rng)
        mass, friction = jax.random.uniform(body_key, (2,), minval=self._least, maxval=self._most)
        phase = jax.random.uniform(phase_key, maxval=2 * jnp.pi)
        cart = {"speed": jnp.sin(phase), "phase": phase, "mass": mass, "friction": friction}
        return State(None, self._observe(cart), jnp.zeros(()), jnp.zeros(()), info=cart)

    def step(self, state: State, action: Array) -> State:
        cart = state.info
        gained = (FORCE * action[0] - cart["friction"] * cart["speed"]) / cart["mass"] * DT
        cart = cart | {"speed": cart["speed"] + gained, "phase": cart["phase"] + 3 * DT}
        reward = jnp.exp(-5 * jnp.abs(cart["speed"] - jnp.sin(cart["phase"])))
        return state.replace(obs=self._observe(cart), reward=reward, info=cart)

    def _observe(self, cart: dict[str, Array]) -> dict[str, Array]:
        sensed = jnp.array([cart["speed"], jnp.sin(cart["phase"]), jnp.cos(cart["phase"])])
        return {"state": sensed, "mass": cart["mass"], "friction": cart["friction"]}


TASK = rma.Brax(Cart(), hidden=["mass", "friction"], worlds={"test": Cart(5.0, 10.0)})


def main(out: str = "runs/cart", steps: int = 600_000) -> None:
    config = rma.BraxConfig(teacher_steps=steps, student_steps=steps // 5, latent_dim=2)
    print(rma.train_brax(Cart(), out, hidden=["mass", "friction"], config=config))


if __name__ == "__main__":
    rma.script(main)
