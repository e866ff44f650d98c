"""The distance views of a reading, and how they are fitted and explained."""
