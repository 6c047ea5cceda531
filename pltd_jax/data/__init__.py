"""Arrays on the host: masks, the observation that a method is given, and scores."""
