"""Earlier formats, and the steps that bring each to the next."""
