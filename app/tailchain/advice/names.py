"""What a sensor's name hints at."""

import re

WEATHER = r"amb|ambient|outdoor|outside|weather|oat|irradiance|irradiation"
DEMAND = r"speed|rpm|load|duty|demand|throughput|set ?point"
DRIVE = r"run|running|status|state|speed|spd|rpm|power|kw|current|amps"


def says(name: str, words: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower()
    return re.search(rf"\b({words})\b", spaced) is not None
