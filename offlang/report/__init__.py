"""Output for users: tables, terminal messages and HTML pages."""
