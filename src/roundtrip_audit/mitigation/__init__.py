"""Scaffoldings around a decoder, and what each one costs."""
