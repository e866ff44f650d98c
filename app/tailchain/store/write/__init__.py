"""Changing an asset in one atomic call."""
