"""From what the user gives to a scene: its gaps, its dates and its references."""
