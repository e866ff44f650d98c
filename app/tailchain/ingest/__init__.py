"""Bytes to readings, a module for each format."""
