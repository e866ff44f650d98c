"""Speed beside the fastest alternatives, through every interface: see docs/performance.md."""
