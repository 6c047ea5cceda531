"""Races an optimizer of your own against Adam, and against one that does nothing."""

import optax
from skimage import data

from pltd_jax import Grid, run_sweep


def signed(learning_rate: optax.Schedule, decay: float = 0.9) -> optax.GradientTransformation:
    """Steps by the sign of the gradient's running mean."""
    return optax.chain(
        optax.ema(decay), optax.scale_by_sign(), optax.scale_by_learning_rate(learning_rate)
    )


grid = Grid(
    images={"astronaut": data.astronaut()[40:232:4, 130:322:4]},
    sampling_rates=[0.15],
    optimizers=["adam", signed, optax.set_to_zero()],
    settings={"latent": ["low_rank"]},  # no features, so no download
    steps=100,
)
rows = sorted(run_sweep(grid, "runs/own_optimizer"), key=lambda row: -row["fit_psnr"])
for row in rows:
    print(f"{row['optimizer']:24} the fit: {row['fit_psnr']:.1f} dB, finished: {row['psnr']:.1f}")
