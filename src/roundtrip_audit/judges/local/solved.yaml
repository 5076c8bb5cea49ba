# A rubric's examples make one change each. These show that a pair may mix harmless ones with an
# error, and that a pair without a listed change may be faithful.
- question: |-
    Original: The ancient harbour, once a bustling hub for traders, is now a haven for seabirds.
    Reconstruction: The old harbour, once a busy centre for merchants, is now a refuge for seals.
  answer: |-
    ancient → old: faithful
    bustling hub → busy centre: faithful
    traders → merchants: faithful
    haven → refuge: faithful
    seabirds → seals: entity-substitution
    Overall: entity-substitution
- question: |-
    Original: It's the noise, the dust, and the traffic that residents mind.
    Reconstruction: It is the noise, dust and traffic that the residents mind.
  answer: |-
    Overall: faithful
- question: |-
    Original: Nevertheless, the scheme has garnered support from parents, teachers, and pupils.
    Reconstruction: However, the plan has gained support from parents and teachers.
  answer: |-
    Nevertheless → However: faithful
    scheme → plan: faithful
    garnered → gained: faithful
    pupils → ∅: dropped
    Overall: dropped
- question: |-
    Original: She went on to craft a truly captivating tale that helps out young readers.
    Reconstruction: She then created a fascinating story that is able to help young readers.
  answer: |-
    went on to craft a truly captivating tale → then created a fascinating story: faithful
    ∅ → is able to: faithful
    out → ∅: faithful
    Overall: faithful
