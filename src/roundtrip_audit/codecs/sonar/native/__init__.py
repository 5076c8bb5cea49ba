"""SONAR in plain PyTorch, with no fairseq2."""
