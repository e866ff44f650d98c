"""Outliers in a plain table, with no order in time."""
