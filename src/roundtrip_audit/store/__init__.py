"""What a run writes and keeps: artifacts, their migrations, verdicts and other costly work."""
