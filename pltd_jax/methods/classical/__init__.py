"""Tensor completion by ADMM and alternating least squares: the methods with no network to fit."""
