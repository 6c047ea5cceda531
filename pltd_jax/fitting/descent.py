"""Fits any Flax network to the observed entries with any Optax optimizer."""

from typing import Any, ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from pltd_jax.config import DescentConfig
from pltd_jax.fitting.algorithm import Algorithm, Sample, Scalar, Step, Tensor
from pltd_jax.fitting.convolution import Convolution
from pltd_jax.fitting.transformations import evaluation_params, transformation


class Network(nn.Module):
    """A model of one image, with an optional penalty. Subclasses narrow `config`."""

    config: DescentConfig
    platform: str = "cpu"

    def __call__(self, sample: Sample) -> Tensor:
        raise NotImplementedError

    def penalty(
        self, image: Tensor, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray
    ) -> Scalar:
        """What step `index` adds to the data term."""
        return jnp.zeros(())

    def objective(
        self, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray
    ) -> tuple[Scalar, Scalar]:
        """The loss to minimise, and the mean squared error per observed entry."""
        image = self(sample)
        loss, misfit = self.data_term(image, sample)
        return loss + self.penalty(image, sample, index, key), misfit

    def data_term(self, image: Tensor, sample: Sample) -> tuple[Scalar, Scalar]:
        """The squared error as the config scales it, and per observed entry."""
        # As planes, like the priors, so that the gradient is never transposed there and back.
        observed, fitted, values = (
            jnp.moveaxis(array, 2, 0) for array in (sample.observed, image, sample.values)
        )
        errors = jnp.where(observed, fitted - values, 0) ** 2
        squares = jnp.sum(errors if sample.trust is None else errors * sample.trust[:, None, None])
        count = sample.observed.sum()
        divisor: dict[str, Any] = {"per_observed": count, "per_entry": image.size, "half_sum": 2}
        return squares / divisor[self.config.data_term], squares / count

    @nn.nowrap
    def convolution(self, channel_axis: Literal[0, 2] = 2) -> Convolution:
        return Convolution(self.platform, channel_axis, self.config.mixed_precision)


class Descent(Algorithm[DescentConfig]):
    """Gradient descent on the subclass's `network`. The state is (parameters, optimizer state)."""

    network: ClassVar[type[Network]]

    def __init__(self, config: DescentConfig, platform: str) -> None:
        super().__init__(config, platform)
        self._model = self.network(config, platform)
        self._optimizer = transformation(config)

    def start(self, sample: Sample, key: PRNGKeyArray) -> PyTree:
        params = self._model.init(key, sample)["params"]
        return params, self._optimizer.init(params)

    def step(self, state: PyTree, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray) -> Step:
        def objective(params: PyTree) -> tuple[Scalar, Scalar]:
            loss, misfit = self._apply(params, "objective", sample, index, key)
            if self.config.weight_decay is not None:
                loss += self.config.weight_decay / 2 * optax.tree.norm(params, squared=True)
            return loss, misfit

        params, optimizer_state = state
        (loss, misfit), gradients = jax.value_and_grad(objective, has_aux=True)(params)
        updates, optimizer_state = self._optimizer.update(
            gradients,
            optimizer_state,
            params,
            value=loss,
            grad=gradients,
            value_fn=lambda trial: objective(trial)[0],
        )
        return Step((optax.apply_updates(params, updates), optimizer_state), misfit)

    def estimate(self, state: PyTree, sample: Sample) -> Tensor:
        params, optimizer_state = state
        return self._apply(evaluation_params(optimizer_state, params), "__call__", sample)

    def parameters(self, state: PyTree) -> PyTree:
        return state[0]

    def _apply(self, params: PyTree, method: str, *arguments: object) -> Any:
        return self._model.apply({"params": params}, *arguments, method=method)
