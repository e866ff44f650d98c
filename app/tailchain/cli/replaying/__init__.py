"""The parts of `tailchain replay`: `plan` gives each asset a `trial`, for `findings` to gather."""
