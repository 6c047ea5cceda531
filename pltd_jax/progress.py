"""One progress bar over many batches."""

import sys
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from pltd_jax.fitting.run import Run


class ProgressBar(tqdm):
    """Counts fits, in fractions."""

    def advancing(self, run: Run, fits: int) -> Iterator[None]:
        """Drives a run to its end, and yields after each few steps."""
        before = self.n
        while not run.finished:
            run.advance()
            if not self.disable:
                if losses := [history[-1] for history in run.histories() if history.size]:
                    self.set_postfix_str(f"loss {np.median(losses):.2e}", refresh=False)
                self.update(before + fits * (1 if run.finished else run.step / run.steps) - self.n)
            yield


def progress_bar(fits: int, shown: bool) -> ProgressBar:
    layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} fits [{elapsed}<{remaining}{postfix}]"
    # In a log file every refresh stays, so there they are rare.
    interval = 0.1 if sys.stderr.isatty() else 10
    return ProgressBar(
        total=fits, disable=not shown, bar_format=layout, mininterval=interval, miniters=0
    )
