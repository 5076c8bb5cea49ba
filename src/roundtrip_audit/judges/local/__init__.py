"""The `local` backend: a chat model on this machine, which reads the rubric."""
