"""Sets runs against each other: compare, gate and report."""
