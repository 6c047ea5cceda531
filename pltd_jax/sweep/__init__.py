"""Experiments: a grid becomes jobs, jobs become batches, and their records become a report."""
