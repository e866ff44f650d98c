"""Bytes to readings, a module for each format."""

HOLD_SECONDS = 3600.0  # how long a sensor's last value stands in for it, unless the user says
