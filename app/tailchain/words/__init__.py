"""Findings in plain words, the same in a terminal, a report and the page."""
