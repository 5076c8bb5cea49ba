# Solved turns that teach the model to write examples of a sentence that a user added to a rubric.
task: >-
  A guide says how to label the edits that a machine made to sentences. Its labels are faithful,
  which means that the edit is no error, and the errors entity-substitution, number, negation,
  role-swap, added, dropped and garbled. For each new rule of the guide, say whether it calls its
  kind of edit an error, give the label, and write unlike sentences that have been edited in that way.
solved:
  "Rule under faithful: A changed colour is fine.": |-
    Error: no
    Label: faithful
    The van outside was [red → green].
    She wore a [white → grey] coat.
    They painted the door [blue → yellow].
  "Rule under dropped: This covers losing a hedge, such as perhaps.": |-
    Error: yes
    Label: dropped
    The fire was [probably → ∅] an accident.
    He [allegedly → ∅] took the money.
    [Perhaps → ∅] the road is closed.
  "Rule under entity-substitution: A verb in another tense is not a substitution.": |-
    Error: no
    Label: faithful
    The shop [will open → opened] in May.
    Her brother [is → was] a pilot.
    We [met → will meet] at the station.
  "Rule under faithful: Near-synonyms are no longer faithful, but substitutions.": |-
    Error: yes
    Label: entity-substitution
    They crossed a [stream → river] at noon.
    The minister [criticised → condemned] the plan.
    It was a [warm → hot] evening.
  "Rule under number: Do not count a different price.": |-
    Error: no
    Label: faithful
    A ticket costs [$5 → $8].
    The house sold for [£90,000 → £19,000].
    He paid [twenty → thirty] euros for it.
  "Rule under number: A different rank belongs under entity-substitution.": |-
    Error: yes
    Label: entity-substitution
    She came [second → third] in the race.
    The flat is on the [fifth → ninth] floor.
    It was his [first → fourth] novel.
  "Rule under added: A title that is put before a name counts too.": |-
    Error: yes
    Label: added
    We thanked [∅ → Dr.] Lind for the advice.
    The letter came from [∅ → Professor] Ito.
    [∅ → Sir] Alan Reed spoke first.
