"""What the methods that are fitted by gradient descent share: an optimizer, and its settings."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from pltd_jax.errors import require
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.config import Fraction, Positive, Settings, Weight
from pltd_jax.methods.optimizers import ARGUMENT, OPTIMIZERS, Optimizer, find_optimizer, is_plain

if TYPE_CHECKING:
    import flax.linen as nn

    from pltd_jax.core import Solver


@dataclass(frozen=True, kw_only=True)
class Descending(Iterative):
    """A setting that the optimizer has no use for is None, or `constant`."""

    optimizer: Optimizer = OPTIMIZERS["adam"]
    learning_rate: Positive | None
    factor_learning_rate: Positive | None = None  # of the low-rank factors; None: the same
    schedule: Literal["constant", "trapezoid", "cosine"] = "constant"
    beta2: Fraction | None = 0.999  # the decay of the optimizer's second average
    # Added to the gradient, as in PyTorch's Adam, unless the optimizer has a decay of its own
    weight_decay: Weight | None = None
    clip: Positive | None = None  # the largest gradient norm, in running means of that norm
    average: Fraction | None = None  # the estimate is of the parameters' average, with this decay
    # What the sum of squared errors is divided by. Prior weights and weight decay depend on it.
    data_term: Literal["per_observed", "per_entry", "half_sum"] = "per_observed"
    mixed_precision: bool = False  # bfloat16 operands in the hidden layers
    arguments: tuple[tuple[str, Any], ...] = field(default=(), repr=False)  # named as settings

    def network(self, platform: str) -> "nn.Module":
        raise NotImplementedError

    def solver(self, platform: str) -> "Solver":
        import optax

        from pltd_jax.core.descent import Descent
        from pltd_jax.core.protocols import averaging, with_plain_params

        optimizer = self.transformation()
        if self.average is not None:
            optimizer = optax.chain(with_plain_params(optimizer), averaging(self.average))
        decay = None if "weight_decay" in self.optimizer.keywords else self.weight_decay
        return Descent(self.network(platform), optimizer, None, self.data_term, decay)

    def transformation(self) -> Any:
        return self.optimizer.transformation(vars(self), self.options())

    def rivals(self) -> list[Settings]:
        rate = self.learning_rate
        return [{"learning_rate": rate * factor} for factor in (3, 1 / 3)] if rate else []

    def changed(self, settings: Settings) -> Self:
        """Another optimizer brings its own defaults. A setting that it would ignore is refused."""
        optimizer = find_optimizer(settings.get("optimizer", self.optimizer))
        given, arguments = {}, dict(self.arguments)
        for name, value in settings.items():
            if name.startswith(ARGUMENT):
                keyword = name.removeprefix(ARGUMENT)
                if keyword not in optimizer.keywords.values():
                    arguments[name] = optimizer.parse(keyword, value)
                    continue
                name = next(own for own, each in optimizer.keywords.items() if each == keyword)
                require(name not in settings, f"{name} and {ARGUMENT}{keyword} are one; give one.")
            given[name] = value
        own = optimizer.own_settings() if optimizer != self.optimizer else {}
        config = replace(super().changed(own | given), arguments=tuple(sorted(arguments.items())))
        for name, idle in optimizer.unused_settings().items():
            require(
                name not in given or getattr(config, name) == idle,
                f"optimizer '{optimizer.name}' would ignore {name}={given.get(name)}; "
                "leave that out, or run this optimizer on its own.",
            )
        for name in ("learning_rate", "beta2"):
            if name in given and getattr(config, name) is None:
                require(name not in optimizer.keywords, f"{name}=none: it must be a number.")
        if arguments:
            optimizer.try_out(config.arguments)
        return config

    @classmethod
    def parse(cls, name: str, value: object) -> Any:
        return find_optimizer(value) if name == "optimizer" else super().parse(name, value)

    def options(self) -> dict[str, Any]:
        """What the optimizer's function is given besides the rate."""
        return self.optimizer.options(vars(self), self.arguments)

    def as_json(self) -> dict[str, Any]:
        """Naming an argument's default is the same as leaving it out."""
        return super().as_json() | {
            name: value
            for name, value in self.arguments
            if value != self.optimizer.defaults.get(name.removeprefix(ARGUMENT), ...)
        }

    def resolved(self) -> dict[str, Any]:
        rate = self.optimizer.keywords.get("learning_rate", "learning_rate")
        used = self.optimizer.defaults | self.options() | {rate: self.learning_rate}
        return self.as_json() | {ARGUMENT + k: v for k, v in used.items() if is_plain(v)}

    def scalars(self) -> dict[str, float]:
        if self.optimizer.is_own:  # its function may need plain numbers
            fixed = {"beta2", "weight_decay"} & set(self.optimizer.keywords)
            return {name: value for name, value in super().scalars().items() if name not in fixed}
        return super().scalars() | {name: v for name, v in self.arguments if isinstance(v, float)}

    def with_scalars(self, scalars: Settings) -> Self:
        fields = {name: value for name, value in scalars.items() if not name.startswith(ARGUMENT)}
        arguments = tuple((name, scalars.get(name, value)) for name, value in self.arguments)
        return replace(self, **fields, arguments=arguments)
