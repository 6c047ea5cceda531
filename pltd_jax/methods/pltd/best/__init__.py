"""The `best` preset: a trial on held-out entries, then the same recipe on all of them."""
