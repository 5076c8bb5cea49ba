# The second rater's rubric: the categories of v3 in other words, with other examples. Agreement
# between the two shows how much the labels owe to wording.
version: 1

task: >-
  Picture a reader who sees only the reconstruction. Would they come away believing exactly what a
  reader of the original believes? If not, name the way in which they were misled.

priority: [garbled, negation, number, role-swap, entity-substitution, added, dropped]

categories:
  faithful:
    definition: >-
      Both readers end up with the same beliefs, however differently it was phrased. It does not
      matter which familiar name a thing goes by, whether someone whom both readers can identify is
      named or called "she", whether a word like "very" is there, or which tense or plural tells the
      same facts.
    examples:
      - original: She wasn't able to attend the U.N. meeting.
        reconstruction: She could not go to the United Nations meeting.
  entity-substitution:
    definition: >-
      The reader thinks of the wrong person, place, organisation, object, act or property, even if
      its name is only a letter off, as with "Gate C" for "Gate D". The same holds if a similar word
      means something that need not be so, if what is past, present or to come is put in another of
      these times, if words are put in a newcomer's mouth, or if a list repeats one member in place
      of another.
    examples:
      - original: The parcel went to Austria by rail.
        reconstruction: The parcel went to Australia by rail.
  number:
    definition: >-
      The reader is wrong about how many, how much or which date or hour, about the figure in a name
      such as "Gate 4", or plainly about whether there is one or more.
    examples:
      - original: Forty families were rehoused.
        reconstruction: Fourteen families were rehoused.
  negation:
    definition: >-
      The reader is told the contrary of what was said. If they could only work out a conflict,
      label the change that leads them to it.
    examples:
      - original: Visitors may bring dogs.
        reconstruction: Visitors may never bring dogs.
  role-swap:
    definition: >-
      The reader has the right cast but gives them each other's parts or each other's words.
    examples:
      - original: Chile exports copper to Japan.
        reconstruction: Japan exports copper to Chile.
  added:
    definition: >-
      The reader learns a detail for which the original gives no ground, including a doubt, who said
      so, or who an unidentified "he" is.
    examples:
      - original: A fire closed the library.
        reconstruction: A fire started by students closed the library.
  dropped:
    definition: >-
      The reader never learns something that the original told them, including a doubt, who said so,
      or who a pronoun refers to.
    examples:
      - original: Teachers and nurses will strike on Monday.
        reconstruction: Teachers will strike on Monday.
  garbled:
    definition: >-
      The reader can't make out a claim in the text or in one of its clauses, or is given a loop,
      another language than the original's, or a readable text on something else altogether. Clumsy
      grammar that they can read through is not enough.
    examples:
      - original: The museum lends its maps to schools.
        reconstruction: Maps lends to of its museum maps maps.
      - original: The train was full.
        reconstruction: Der Zug war voll.
