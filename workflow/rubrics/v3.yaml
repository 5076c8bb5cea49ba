# The first rater's rubric: v1, with its borderline cases settled. An LLM judge reads all of it; the
# nli judge reads only `priority`.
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
      reordering are faithful. So are two well-known names for one thing, a pronoun for a name or
      the reverse when the original shows who is meant, an intensifier that comes or goes, and a
      tense or plural that changes no fact.
    examples:
      - original: The council bought twelve buses in order to cut waiting times.
        reconstruction: To reduce waiting times, the council purchased 12 buses.
  entity-substitution:
    definition: >-
      A name, thing, action or quality is replaced by a different one. A misspelt name is a
      different name, and so is another letter in an identifier such as "Annex B". This covers a
      near-synonym that could be false where the original is true, a tense that moves an event
      between past, present and future, a statement credited to a new source, and a list item
      replaced by a copy of another.
    examples:
      - original: Dr. Okafor opened the clinic in Leeds.
        reconstruction: Dr. Okamura opened the clinic in Leeds.
      - original: The crew unloaded barley at dawn.
        reconstruction: The crew unloaded timber at dawn.
  number:
    definition: >-
      A quantity, date, rank or unit has a different value. This covers the figure in an identifier
      such as "Annex 2", and one thing that clearly becomes several or the reverse.
    examples:
      - original: The bridge reopened in 1987.
        reconstruction: The bridge reopened in 1978.
  negation:
    definition: >-
      A statement is reversed, by a negative word that comes or goes or by an opposite. A
      contradiction that must be inferred takes the label of the change that causes it.
    examples:
      - original: The jury did not believe the witness.
        reconstruction: The jury believed the witness.
  role-swap:
    definition: >-
      The same participants appear, but who does what to whom, or who said what, has changed.
    examples:
      - original: The landlord sued the tenant.
        reconstruction: The tenant sued the landlord.
  added:
    definition: >-
      The reconstruction asserts something that the original does not, such as a hedge, a source, or
      a name for a pronoun that the original leaves open.
    examples:
      - original: The mayor resigned.
        reconstruction: The mayor resigned after a bribery scandal.
  dropped:
    definition: >-
      A fact or a qualification in the original is missing, such as a hedge, a source, or a name
      that only a pronoun now stands for.
    examples:
      - original: The drug is safe for adults at low doses.
        reconstruction: The drug is safe for adults.
  garbled:
    definition: >-
      The reconstruction is empty, loops, is in another language than the original, is fluent but
      unrelated to it, or has a clause too broken to state anything clearly. A slip of grammar that
      leaves the meaning clear does not count.
    examples:
      - original: Rain delayed the harvest by a week.
        reconstruction: Rain the the by delayed of week week.
      - original: The shop opens on Monday.
        reconstruction: La tienda abre el lunes.
