"""Chain-based outlier detection."""
