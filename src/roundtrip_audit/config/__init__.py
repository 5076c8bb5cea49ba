"""A run's settings, and the layout of its files."""
