"""A module for each command. Heavy imports stay inside functions, to keep --help quick."""
