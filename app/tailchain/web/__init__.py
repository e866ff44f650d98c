"""Charts, the operator page and the reports."""
