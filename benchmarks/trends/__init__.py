"""Trends, time to act and like machines, on real data: see docs/trends.md."""
