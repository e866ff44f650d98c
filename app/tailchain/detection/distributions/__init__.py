"""From a distance to a p-value."""
