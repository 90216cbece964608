"""Phase 2: the student's adaptation module learns z and the read-outs from history.

The teacher is frozen. As in DAgger, the student's own estimate drives the rollouts, so it learns
on the states that its mistakes lead to. `Distillation` collects them, and `Regression` stores
them in a replay buffer, samples batches and descends the loss.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics, Signals
from envs.tasks.quantities import pack
from rma.learn import ood
from rma.learn.background import side_by_side
from rma.learn.config import DistilConfig, RegressionConfig
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.optimiser import Optimiser
from rma.learn.readout_loss import or_estimate, readout_loss
from rma.learn.replay_buffer import Dataset, ReplayBuffer
from rma.learn.rollout import Rollouts, RolloutState, Transition
from rma.learn.sources import EstimatedLatent


class Prediction(NamedTuple):
    """What the student, or the teacher, makes of a batch of the student's own steps."""

    latent: Array
    """(batch, latent size), as a `LatentLoss` is given it. The student's is not yet clipped."""
    action: Array
    """(batch, action size). The mean action. In co-training, windows from logs have none."""


LatentLoss = Callable[[Array, Array], Array]
"""From the estimated and the true latents, each (batch, latent size), to a number."""
StudentLoss = Callable[[Prediction, Prediction], Array]
"""From the student's prediction and the teacher's to a number."""
Steps = tuple[Array, Array, Array]
"""A rollout as the replay buffer takes it: the frames, the labels and each episode's age."""
Datasets = dict[tuple[str, int], Dataset]
"""By name, and by the number of windows that each adds to every batch."""
OTHER_GAITS = "other_gaits"
"""The dataset of this name teaches only the limb branch, and its labels have no z."""
_append = jax.jit(ReplayBuffer.append)


def squared_error(estimate: Array, target: Array) -> Array:
    """The mean over all entries, and 0 if there are none."""
    return jnp.sum((estimate - target) ** 2) / max(estimate.size, 1)


class Objective(NamedTuple):
    """What the student learns beside its read-outs. `Method` describes each field."""

    latent_loss: LatentLoss | None = squared_error
    """With None, only the read-outs' last layer learns."""
    student_loss: StudentLoss | None = None
    trains_policy: bool = False


class RegressionState(NamedTuple):
    optimiser: optax.OptState
    replay_buffer: ReplayBuffer
    policy_optimiser: optax.OptState | None = None


class DistilState(NamedTuple):
    params: Params
    """The teacher's weights, and the student's."""
    regression: RegressionState
    rollout: RolloutState
    key: Array


class Distillation:
    def __init__(
        self,
        environment: Environment,
        factory: NetworkFactory,
        source: EstimatedLatent,
        config: DistilConfig,
        objective: Objective = Objective(),
        other_gaits: Dataset | None = None,
    ) -> None:
        self.config = config
        self.student = factory.controller(source)
        self.regression = Regression(factory, source, config, objective)
        self.steps_per_update = config.environments * config.rollout_steps
        self._factory = factory
        self._rollouts = Rollouts(environment, self.student, explore=False)
        self._datasets: Datasets = {}
        self._fits: Params = {}
        if other_gaits:
            windows_a_batch = max(config.batch_size // 2, 1)
            self._datasets[OTHER_GAITS, windows_a_batch] = jax.device_put(other_gaits)
            fit = ood.fit_dataset(other_gaits, ood.parts(source)[ood.OF_THE_LIMBS])
            self._fits["familiar_other_gaits"] = jax.device_get(fit)
        self.collect = jax.jit(self._collect)

    def init(self, key: Array, initial_weights: Params) -> DistilState:
        """`initial_weights` hold the teacher, and the student if it is not to start at random."""
        config = self.config
        key, start_key, student_key = jax.random.split(key, 3)
        rollout_state = self._rollouts.start(start_key, config.environments, difficulty=1.0)
        params = {"student": self._factory.initial_student(student_key, self.regression.source)}
        params |= initial_weights
        if self.regression.objective.trains_policy:
            params.setdefault("untuned_policy", params["policy"])  # The teacher's stays frozen.
        regression = self.regression.init(params, config.environments, config.rollout_steps)
        return DistilState(params, regression, rollout_state, key)

    def update(
        self, state: DistilState, progress: float, datasets: Datasets | None = None
    ) -> tuple[DistilState, Metrics]:
        """Collect one rollout, and meanwhile learn from the earlier ones.

        `progress` is the share of training done.
        """
        datasets = self._datasets | (datasets or {})
        if progress == 0:  # There is no earlier rollout.
            return self.update_in_turn(state, progress, datasets)
        key, rollout_key, learn_key = jax.random.split(state.key, 3)
        params = state.params
        (rollout_state, steps, task_metrics), (trained, regression, metrics) = side_by_side(
            partial(self.collect, params, state.rollout, rollout_key),
            partial(self.regression.learn, params, state.regression, learn_key, progress, datasets),
        )
        regression = self.regression.store(regression, steps)
        return DistilState(params | trained, regression, rollout_state, key), task_metrics | metrics

    def update_in_turn(
        self, state: DistilState, progress: ArrayLike, datasets: Datasets | None = None
    ) -> tuple[DistilState, Metrics]:
        """Collect one rollout, and then learn from it too. Unlike `update`, this can be traced."""
        key, rollout_key, learn_key = jax.random.split(state.key, 3)
        params = state.params
        rollout_state, steps, task_metrics = self.collect(params, state.rollout, rollout_key)
        regression = self.regression.store(state.regression, steps)
        trained, regression, metrics = self.regression.learn(
            params, regression, learn_key, progress, datasets
        )
        return DistilState(params | trained, regression, rollout_state, key), task_metrics | metrics

    def _collect(
        self, params: Params, rollout_state: RolloutState, key: Array
    ) -> tuple[RolloutState, Steps, Metrics]:
        keys = jax.random.split(key, self.config.rollout_steps)
        return self._rollouts.run(
            params, rollout_state, keys, difficulty=1.0, keep=self.regression.to_store
        )

    def weights(self, state: DistilState) -> Params:
        """The student, its teacher, and the training distribution behind its OOD score."""
        source = self.regression.source
        buffer = state.regression.replay_buffer
        own = {
            name: ood.fit_replay_buffer(buffer, source.history_length, part, state.key)
            for (name, _), part in ood.parts(source).items()
        }
        return state.params | own | self._fits


class Regression:
    """The supervised half of distillation. Its `params` hold the student and the teacher."""

    def __init__(
        self,
        factory: NetworkFactory,
        source: EstimatedLatent,
        config: RegressionConfig,
        objective: Objective = Objective(),
    ) -> None:
        self.source = source
        self.config = config
        self.objective = objective
        self.trained = ("student", "policy") if objective.trains_policy else ("student",)
        self._spec = source.spec
        self._teacher = factory.teacher
        self._controller = factory.controller(source)
        self._optimiser = Optimiser(max_gradient_norm=1.0)
        stored = (*factory.privileged, *factory.told, *source.readouts)
        self._truth_size = sum(quantity.size for quantity in stored)
        self._descend = jax.jit(self._gradient_steps)

    def init(self, params: Params, environments: int, rollout_steps: int) -> RegressionState:
        """An empty replay buffer, and a new optimiser for each network that is trained."""
        steps = max(self.config.memory_steps, rollout_steps) + self.source.history_length
        label_size = self._truth_size
        if self.objective.student_loss:
            label_size += self._spec.input_size
        buffer = ReplayBuffer.empty(steps, environments, self._spec.frame_size, label_size)
        state = RegressionState(self._optimiser.init(params["student"]), buffer)
        if self.objective.trains_policy:
            return state._replace(policy_optimiser=self._optimiser.init(params["policy"]))
        return state

    def to_store(self, step: Transition) -> Steps:
        """The truth is stored in place of z or an action, as the teacher may still be learning."""
        seen = step.before.observation
        recalled = {} if step.control.recalled is None else {"recalled": step.control.recalled}
        frame = self._spec.frame({**seen.sensors, **recalled})
        stored = self._packed(seen.truth)
        if self.objective.student_loss:
            stored = jnp.hstack([stored, step.before.policy_input(self._spec)])
        return frame, stored, step.age

    def store(self, state: RegressionState, steps: Steps) -> RegressionState:
        return state._replace(replay_buffer=_append(state.replay_buffer, *steps))

    def learn(
        self,
        params: Params,
        state: RegressionState,
        key: Array,
        progress: ArrayLike,
        datasets: Datasets | None = None,
    ) -> tuple[Params, RegressionState, Metrics]:
        """Take some gradient steps on what is stored. Returns only the weights that moved."""
        trained, optimisers, metrics = self._descend(params, state, key, progress, datasets)
        # The buffer is not among the program's results, or it would be copied.
        state = RegressionState(optimisers["student"], state.replay_buffer, optimisers["policy"])
        return trained, state, metrics

    def _gradient_steps(
        self,
        params: Params,
        state: RegressionState,
        key: Array,
        progress: ArrayLike,
        datasets: Datasets | None,
    ) -> tuple[Params, Params, Metrics]:
        config = self.config
        length = self.source.history_length
        buffer = state.replay_buffer
        rate = optax.cosine_decay_schedule(config.learning_rate, 1, alpha=0.01)(progress)

        def gradient_step(carry: tuple[Params, Params], key: Array) -> tuple[tuple, Metrics]:
            history, labels, policy_input = self.sample(
                params, buffer, key, config.batch_size, length
            )
            more = {
                name: dataset.sample(jax.random.fold_in(key, 2 + index), count)
                for index, ((name, count), dataset) in enumerate((datasets or {}).items())
            }
            other_gaits = more.pop(OTHER_GAITS, None)
            history, labels = map(jnp.vstack, zip((history, labels), *more.values(), strict=True))
            trained, optimisers = carry
            gradients, losses = jax.grad(self._loss, has_aux=True)(
                trained, params, history, labels, policy_input, other_gaits
            )
            for name in self.trained:
                trained[name], optimisers[name] = self._optimiser.step(
                    trained[name], optimisers[name], gradients[name], rate
                )
            return (trained, optimisers), losses

        trained = {name: params[name] for name in self.trained}
        optimisers = {"student": state.optimiser, "policy": state.policy_optimiser}
        keys = jax.random.split(key, config.gradient_steps)
        (trained, optimisers), losses = jax.lax.scan(gradient_step, (trained, optimisers), keys)

        metrics = {f"loss/{name}": values.mean() for name, values in losses.items()}
        metrics["distil/learning_rate"] = jnp.asarray(rate)
        metrics["distil/skipped_steps"] = Optimiser.skipped_steps(optimisers["student"])
        return trained, optimisers, metrics

    def sample(
        self, params: Params, buffer: ReplayBuffer, key: Array, count: int, length: int
    ) -> tuple[Array, Array, Array]:
        """Random histories (count, length, frame size), their labels and the policy's inputs.

        The last has no columns unless there is a `student_loss`.
        """
        step, environment = buffer.pick(key, count, length)
        history, stored, _ = buffer.windows(step, environment, length)
        packed, policy_input = jnp.split(stored, [self._truth_size], axis=1)
        return history, self._encode(params, packed), policy_input

    def _loss(
        self,
        trained: Params,
        frozen: Params,
        history: Array,
        labels: Array,
        policy_input: Array,
        other_gaits: tuple[Array, Array] | None,
    ) -> tuple[Array, Metrics]:
        source = self.source
        latent_loss, student_loss, _ = self.objective
        # With a weight of 0 the read-outs still learn, as linear probes of the features.
        probe = latent_loss is None or self.config.readout_weight == 0
        weight = 1 if probe else self.config.readout_weight
        estimate, readouts, margins = source.outputs(trained, history, probe=probe)
        target, true_readouts = jnp.split(labels, [source.network.latent_size], axis=1)
        target = or_estimate(target, estimate)
        total, losses = readout_loss(source, readouts, margins, true_readouts, weight)
        if other_gaits:
            other_history, other_labels = other_gaits
            _, readouts, margins = source.outputs(
                trained, other_history, probe=probe, only_limbs=True
            )
            losses[OTHER_GAITS], _ = readout_loss(source, readouts, margins, other_labels, weight)
            total += losses[OTHER_GAITS]
        if latent_loss is None:
            return total, losses

        losses["latent"] = latent_loss(estimate, target)
        if student_loss is None:
            return total + losses["latent"], losses

        student, teacher = self._predictions(trained, frozen, estimate, target, policy_input)
        losses["action"] = squared_error(student.action, teacher.action)
        losses["student"] = student_loss(student, teacher)
        return total + losses["student"], losses

    def _predictions(
        self, trained: Params, frozen: Params, estimate: Array, target: Array, policy_input: Array
    ) -> tuple[Prediction, Prediction]:
        def act(policy: Params, estimate: Array) -> Array:
            # A dataset's windows come last. They have no policy input, and so no action.
            latent = self.source.to_latent(frozen, estimate[: len(policy_input)])
            mean, _ = self._controller.action_moments({"policy": policy}, policy_input, latent)
            return mean

        if self.objective.trains_policy:
            student_policy = trained["policy"]
            teacher_policy = frozen["untuned_policy"]
        else:
            student_policy = teacher_policy = frozen["policy"]
        student = Prediction(estimate, act(student_policy, estimate))
        teacher = Prediction(target, act(teacher_policy, target))
        return student, teacher

    def labels(self, params: Params, truth: Signals) -> Array:
        """What the student's network should answer, as (batch, latent size + read-outs' size)."""
        return self._encode(params, self._packed(truth))

    def _packed(self, truth: Signals) -> Array:
        parts = [self._teacher.packed(truth), pack(self.source.readouts, truth)]
        return jnp.concatenate(parts, axis=-1)

    def _encode(self, params: Params, packed: Array) -> Array:
        if self.source.through:  # The student estimates the encoder's input itself.
            return packed
        teacher_size = self._truth_size - self.source.network.readout_size
        teacher_input, readouts = jnp.split(packed, [teacher_size], axis=1)
        return jnp.hstack([self._teacher.forward(params, teacher_input), readouts])
