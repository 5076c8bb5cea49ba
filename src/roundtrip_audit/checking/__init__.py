"""Checking the judge: samples for other raters, people's labels, and planted errors."""
