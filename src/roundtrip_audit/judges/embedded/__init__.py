"""The embedded judge: NLI models and a word alignment, blended by logistic regression."""
