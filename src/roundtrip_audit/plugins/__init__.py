"""Loading and calling plugins: users' own codecs, transforms, judges and gates."""
