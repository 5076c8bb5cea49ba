# The second rater's rubric: the categories of v1 in other words, with other examples. Agreement
# between the two shows how much the labels owe to wording.
version: 1

task: >-
  Picture a reader who sees only the reconstruction. Would they come away believing exactly what a
  reader of the original believes? If not, name the way in which they were misled.

priority: [garbled, negation, number, role-swap, entity-substitution, added, dropped]

categories:
  faithful:
    definition: Both readers end up with the same beliefs, however differently it was phrased.
    examples:
      - original: She wasn't able to attend the U.N. meeting.
        reconstruction: She could not go to the United Nations meeting.
  entity-substitution:
    definition: >-
      The reader thinks of the wrong person, place, organisation, object, act or property, even if
      its name is only a letter off.
    examples:
      - original: The parcel went to Austria by rail.
        reconstruction: The parcel went to Australia by rail.
  number:
    definition: The reader is wrong about how many, how much or when.
    examples:
      - original: Forty families were rehoused.
        reconstruction: Fourteen families were rehoused.
  negation:
    definition: The reader believes the contrary of what was said.
    examples:
      - original: Visitors may bring dogs.
        reconstruction: Visitors may never bring dogs.
  role-swap:
    definition: The reader has the right cast but gives them each other's parts.
    examples:
      - original: Chile exports copper to Japan.
        reconstruction: Japan exports copper to Chile.
  added:
    definition: The reader learns a detail for which the original gives no ground.
    examples:
      - original: A fire closed the library.
        reconstruction: A fire started by students closed the library.
  dropped:
    definition: The reader never learns something that the original told them.
    examples:
      - original: Teachers and nurses will strike on Monday.
        reconstruction: Teachers will strike on Monday.
  garbled:
    definition: The reader can't make out a claim at all.
    examples:
      - original: The museum lends its maps to schools.
        reconstruction: Maps lends to of its museum maps maps.
