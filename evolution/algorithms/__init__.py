"""Search algorithms on arrays and objective values, shared by training and MAP-Elites."""
