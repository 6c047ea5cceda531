"""Images of any size: which entries to fill, and how tiles are cut, fitted and blended."""
