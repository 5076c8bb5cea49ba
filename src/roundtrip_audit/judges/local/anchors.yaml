# Edits that the model reads under each rubric, so that its answers can be put on a scale. They
# were written and labelled by a model for this purpose. Most make several changes, as a codec does.
faithful:
  - - The museum, which opened in 1962, houses a remarkable collection of maps and attracts many visitors.
    - Opened in 1962, the museum has an outstanding collection of maps and draws many visitors.
  - - Officials say it's too early to assess the damage caused by the storm.
    - Officials say that it is too soon to evaluate the damage from the storm.
  - - Her latest novel explores grief, memory, and the bonds that hold families together.
    - Her most recent novel examines grief, memory and the ties that keep families together.
  - - In order to tackle the shortage, the hospital has begun recruiting nurses from abroad.
    - To address the shortage, the hospital has started to hire nurses from overseas.
  - - The team's relentless effort paid off when they clinched the title in the final match.
    - The tireless effort of the team paid off when they secured the title in the final game.
  - - Additionally, the software lets users store their files safely and share them with colleagues.
    - In addition, the software allows users to securely store their files and share them with co-workers.
  - - Despite these setbacks, Moreno remains hopeful about the future of the project.
    - Despite these difficulties, Moreno is still optimistic about the project's future.
  - - The findings shed light on how bees navigate, and may pave the way for further studies.
    - The results throw light on the way bees navigate and could open the way to further research.
  - - Tom was thrilled, and he dashed home to show the shiny coin to his mom.
    - Tom was very excited and ran home to show his mother the shiny coin.
  - - The festival has grown into a vibrant celebration of the region's rich heritage.
    - The festival has become a lively celebration of the rich heritage of the region.
  - - It is crucial that policymakers weigh the potential consequences of such a ban.
    - It is essential for policy makers to consider the possible consequences of such a ban.
  - - The court held that the appellant had failed to demonstrate any harm.
    - The Court ruled that the appellant had not shown any harm.
  - - As demand continues to soar, manufacturers are struggling to keep pace.
    - As demand continues to rise, manufacturers struggle to keep up.
  - - The trail winds through dense forest and offers stunning views of the valley.
    - The path runs through thick forests and provides spectacular views of the valley.
  - - Critics have hailed the album as a bold departure from the band's earlier work.
    - Critics praised the album as a daring departure from the group's previous work.
  - - By working together, we can foster a culture in which every individual feels valued.
    - Working together, we can promote a culture where each person feels appreciated.
entity-substitution:
  - - The study was led by Professor Halvorsen, who has spent years examining coastal erosion.
    - The study was led by Professor Halberson, who has spent years studying coastal erosion.
  - - The kitchen is equipped with a gas stove, a dishwasher, and a large pantry.
    - The kitchen is fitted with a gas stove, a washing machine and a large pantry.
  - - Before entering politics, she worked as a surveyor and wrote for a local paper.
    - Prior to entering politics, she worked as a supervisor and wrote for a local newspaper.
  - - The film's eerie soundtrack and sparse dialogue have divided audiences.
    - The film's cheerful soundtrack and sparse dialogues have divided the audience.
  - - Volunteers spent the weekend repairing the fences around the orchard.
    - Volunteers spent the weekend painting fences around the orchard.
  - - The company intends to move its headquarters to Rotterdam next spring.
    - The company plans to move its headquarters to Antwerp next spring.
number:
  - - Roughly 340 people attended the hearing, which lasted all afternoon.
    - About 430 people attended the hearing, which lasted the whole afternoon.
  - - The tower, completed in the 14th century, is still the tallest building in town.
    - The tower, finished in the 16th century, remains the tallest building in town.
negation:
  - - The inspectors found that the water wasn't safe to drink.
    - Inspectors found that the water was safe to drink.
  - - Exports rose sharply last year, according to the ministry.
    - According to the ministry, exports fell sharply last year.
role-swap:
  - - The coach thanked the players for their patience during a difficult season.
    - The players thanked the coach for his patience during a hard season.
  - - The bank acquired the insurer after lengthy negotiations.
    - The insurer acquired the bank after long negotiations.
added:
  - - The school will remain closed until the repairs are complete.
    - The school and its library will stay closed until the repairs are completed.
  - - Researchers have identified a new species of frog.
    - Researchers have discovered a new species of poisonous frog in a cave.
dropped:
  - - The grant covers tuition, housing, and travel for students from rural areas.
    - The grant covers tuition and housing for students from rural areas.
  - - Residents can park here free of charge on weekends, provided they display a permit.
    - Residents may park here for free on weekends.
garbled:
  - - The committee will publish its recommendations in the autumn.
    - The committee will the committee will the committee will of the of the.
  - - A narrow staircase leads to the attic, where the letters were found.
    - A stair narrow of leading attic the where to letter found found is.
