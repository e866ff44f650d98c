"""Detection figures on public data, beside other detectors."""
