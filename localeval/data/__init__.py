"""Records and their fields, with the readers and writers."""
