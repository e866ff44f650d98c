"""Each sensor judged against what the others say it should be."""
