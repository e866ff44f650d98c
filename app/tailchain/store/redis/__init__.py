"""The connection, the keys, the scripts and the embedded server."""
