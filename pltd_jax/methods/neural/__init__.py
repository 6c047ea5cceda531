"""The untrained networks that PLTD is compared with. Each is fitted in the one loop."""
