"""A decoder for each wire format."""
