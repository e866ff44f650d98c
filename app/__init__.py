"""Tailchain: streaming condition monitoring."""
