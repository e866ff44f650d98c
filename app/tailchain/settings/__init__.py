"""The service's settings, and how an asset inherits its own."""
