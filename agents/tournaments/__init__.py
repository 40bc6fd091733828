"""Tournaments: their entries, the supervision of each entry's process, and the leaderboard."""
