"""Each sensor by the day, actual against expected: where it is heading, and beside its siblings."""
