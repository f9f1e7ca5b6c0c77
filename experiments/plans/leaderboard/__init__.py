"""The leaderboard's models and its stage graph."""
