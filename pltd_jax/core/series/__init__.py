"""What time adds: the search for missed clouds, empty dates, and other sensors."""
