"""From choices to jobs, and the one scheduler that batches, checkpoints and runs them."""
