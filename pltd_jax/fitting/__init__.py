"""The batched loop that every iterative method runs in, and the parts of a gradient fit."""
