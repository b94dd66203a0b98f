"""Lists, reads, sums up and exports stored runs."""
