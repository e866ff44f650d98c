"""One asset over time: window, warm-up, alarms, drift, operator actions."""
