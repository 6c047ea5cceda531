"""From the facts of the data and the user's choices to a recipe, and the stages that it runs."""
