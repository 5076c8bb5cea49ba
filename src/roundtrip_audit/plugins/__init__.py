"""Loading and calling users' own codecs, transforms, judges and gates."""
