"""Reading users' files: tables, pairs, questions, texts, vectors and YAML."""
