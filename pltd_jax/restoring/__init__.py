"""Images of any size: how their tiles are planned, run, kept and blended."""
