"""HTTP routes, access control and metrics."""
