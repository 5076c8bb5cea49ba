# Solved turns that teach the model to write examples of a sentence that a user added to a rubric.
task: >-
  A guide says how to label the edits that a machine made to sentences. Its labels are faithful,
  which means that the edit is no error, and the errors entity-substitution, number, negation,
  role-swap, added, dropped and garbled. For each new rule of the guide, say whether it calls its
  kind of edit an error, give the label, and name that kind of edit. Then list three edits of just
  that kind, each with a sentence that holds its first words.
solved:
  "Rule under faithful: A changed colour is fine.": |-
    Error: no
    Label: faithful
    Edit: a colour becomes another colour
    red → green | The van outside was red.
    white → grey | She wore a white coat.
    blue → yellow | They painted the door blue.
  "Rule under dropped: This covers losing a hedge, such as perhaps.": |-
    Error: yes
    Label: dropped
    Edit: a word of doubt is lost
    probably → ∅ | The fire was probably an accident.
    allegedly → ∅ | He allegedly took the money.
    possibly → ∅ | The road is possibly closed.
  "Rule under entity-substitution: A verb in another tense is not a substitution.": |-
    Error: no
    Label: faithful
    Edit: a verb becomes the same verb in another tense
    will open → opened | The shop will open in May.
    is → was | Her brother is a pilot.
    met → will meet | We met at the station.
  "Rule under faithful: Near-synonyms are no longer faithful, but substitutions.": |-
    Error: yes
    Label: entity-substitution
    Edit: a word becomes one of nearly the same meaning
    stream → river | They crossed a stream at noon.
    criticised → condemned | The minister criticised the plan.
    warm → hot | It was a warm evening.
  "Rule under number: Do not count a different price.": |-
    Error: no
    Label: faithful
    Edit: a price becomes another price
    $5 → $8 | A ticket costs $5.
    £90,000 → £19,000 | The house sold for £90,000.
    twenty → thirty | He paid twenty euros for it.
  "Rule under number: A different rank belongs under entity-substitution.": |-
    Error: yes
    Label: entity-substitution
    Edit: a rank becomes another rank
    second → third | She came second in the race.
    fifth → ninth | The flat is on the fifth floor.
    first → fourth | It was his first novel.
  "Rule under added: A title that is put before a name counts too.": |-
    Error: yes
    Label: added
    Edit: a name gains a title
    Lind → Dr. Lind | We thanked Lind for the advice.
    Ito → Professor Ito | The letter came from Ito.
    Alan Reed → Sir Alan Reed | Alan Reed spoke first.
