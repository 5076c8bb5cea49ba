# The first rater's rubric. An LLM judge reads all of it; the nli judge reads only `priority`.
version: 1

task: >-
  A sentence was compressed and then rebuilt. Decide whether the reconstruction states the same
  facts as the original. Judge meaning alone: style, word order, spelling variants and punctuation
  do not count, and neither does whether the original is true.

# When several kinds of error are present, the earliest in this list is the label.
priority: [garbled, negation, number, role-swap, entity-substitution, added, dropped]

categories:
  faithful:
    definition: >-
      Every fact survives and none is new. Synonyms, other forms of a word, abbreviations and
      reordering are faithful.
    examples:
      - original: The council bought twelve buses in order to cut waiting times.
        reconstruction: To reduce waiting times, the council purchased 12 buses.
  entity-substitution:
    definition: >-
      A name, thing, action or quality is replaced by a different one. A misspelt name is a
      different name.
    examples:
      - original: Dr. Okafor opened the clinic in Leeds.
        reconstruction: Dr. Okamura opened the clinic in Leeds.
      - original: The crew unloaded barley at dawn.
        reconstruction: The crew unloaded timber at dawn.
  number:
    definition: A quantity, date, rank or unit has a different value.
    examples:
      - original: The bridge reopened in 1987.
        reconstruction: The bridge reopened in 1978.
  negation:
    definition: A statement is reversed, by a negative word that comes or goes or by an opposite.
    examples:
      - original: The jury did not believe the witness.
        reconstruction: The jury believed the witness.
  role-swap:
    definition: The same participants appear, but who does what to whom has changed.
    examples:
      - original: The landlord sued the tenant.
        reconstruction: The tenant sued the landlord.
  added:
    definition: The reconstruction asserts something that the original does not.
    examples:
      - original: The mayor resigned.
        reconstruction: The mayor resigned after a bribery scandal.
  dropped:
    definition: A fact or a qualification in the original is missing.
    examples:
      - original: The drug is safe for adults at low doses.
        reconstruction: The drug is safe for adults.
  garbled:
    definition: The reconstruction is empty, loops, or is too broken to state anything clearly.
    examples:
      - original: Rain delayed the harvest by a week.
        reconstruction: Rain the the by delayed of week week.
