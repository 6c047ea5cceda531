"""The numerical building blocks that the models and solvers share."""
