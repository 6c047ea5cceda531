"""Files, and scenes of any size: what is read, cut into tiles, and written back."""
