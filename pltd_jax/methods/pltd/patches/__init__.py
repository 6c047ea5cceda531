"""Refines a fit by what its own similar patches say."""
