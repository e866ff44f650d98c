"""A reading's way: clock, sensors, scoring, alarms, episodes."""
