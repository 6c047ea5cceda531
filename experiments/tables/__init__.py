"""Makes docs/tables.md and its plots from experiments/results."""
