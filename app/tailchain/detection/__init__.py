"""Arrays in, arrays out: space, neighbours, tail fit, chains, explanation."""
