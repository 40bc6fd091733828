"""The compiled side of agents: policies, the game loop and the planner."""
