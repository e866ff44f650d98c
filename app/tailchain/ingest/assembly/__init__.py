"""Putting values that arrive in pieces together into readings."""
