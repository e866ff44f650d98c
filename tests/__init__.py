"""Tailchain's tests."""
