"""The Python interface: one asset's monitor, with data frames in and out."""
