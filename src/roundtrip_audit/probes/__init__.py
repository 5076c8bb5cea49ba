"""Probes: sentences in which one thing varies, and the values that a codec changes in them."""
