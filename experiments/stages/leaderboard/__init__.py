"""The leaderboard's stage functions."""
