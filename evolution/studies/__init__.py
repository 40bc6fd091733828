"""Many runs as one experiment: the grid of conditions, the runner, and the report."""
