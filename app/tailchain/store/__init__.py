"""Redis: key names, stored formats, the atomic commit, the embedded server."""
