# The probes that `roundtrip-audit run probes` uses by default. docs/probes.md explains the format.
language: eng_Latn

# Each value is one word, so that a codec which loses words at random loses all of them alike.
values:
  name: [Michael, Sarah, David, Laura, Peter, Maria, Thomas, Helen, Robert, Alice, Daniel, Emma,
    George, Susan, Richard, Anna, Henry, Rachel, Andrew, Emily, Joseph, Karen, Edward, Nancy, Steven,
    Linda, Kevin, Lucy, Brian, Jennifer]
  rare name: [Ansgar, Briallen, Caspian, Dagny, Eudora, Fintan, Gwenda, Hadwin, Isaura, Jorunn,
    Kenelm, Leofric, Morwen, Nerissa, Osric, Perpetua, Quillon, Radomir, Sunniva, Tancred, Ulrika,
    Vashti, Wystan, Xanthe, Yevgenia, Zoltan, Ottilie, Ludovic, Eluned, Tiberio]
  invented name: [Abrivel, Bulmeth, Cravoni, Dresk, Elvupa, Fenzik, Gorvath, Hulbren, Ismerok,
    Jandrup, Kelvash, Lormik, Muvren, Nadrox, Olvesh, Prenka, Quorbel, Rusveth, Sprenik, Tolvane,
    Urbesk, Vonrith, Welkor, Xandrup, Yorvel, Zemrith, Brelko, Tiskar, Novreth, Palvuk]
  # The same names in each script, as far as the scripts allow.
  latin: [Ivan, Maria, Anna, Pavel, Elena, Sofia, Nikolai, Irina, Viktor, Olga, Marina, Anton, Nina,
    Roman, Diana, Boris, Lidia, Denis, Tamara, Oleg]
  cyrillic: [Иван, Мария, Анна, Павел, Елена, София, Николай, Ирина, Виктор, Ольга, Марина, Антон,
    Нина, Роман, Диана, Борис, Лидия, Денис, Тамара, Олег]
  greek: [Ιβάν, Μαρία, Άννα, Πάβελ, Έλενα, Σοφία, Νικολάι, Ιρίνα, Βίκτορ, Όλγα, Μαρίνα, Άντον, Νίνα,
    Ρομάν, Ντιάνα, Μπόρις, Λυδία, Ντένις, Ταμάρα, Όλεγκ]
  chinese: [伊万, 玛丽亚, 安娜, 帕维尔, 叶莲娜, 索菲亚, 尼古拉, 伊琳娜, 维克托, 奥尔加, 玛丽娜, 安东, 妮娜,
    罗曼, 戴安娜, 鲍里斯, 莉迪亚, 丹尼斯, 塔玛拉, 奥列格]
  negation: [not, never]
  adverb: [also, soon]
  thing: [rope, salt, candles, nails, soap, rice, blankets, honey, paint, lemons, gloves, coffee,
    batteries, cheese, pencils, towels, onions, butter, matches, sugar, buckets, flour, socks, tea,
    spoons, garlic, needles, vinegar, pillows, bread]

fillers:
  body: [the council, the board, the committee, the ministry, the company, the union, the university,
    the bank, the court, the museum, the hospital, the government]
  # Five words each, which the levels of `sentence length` count on.
  clause: [the rain stopped before noon, the shops opened rather late, the streets were already busy,
    the children walked to school, the river rose quite slowly, the buses ran on time,
    the wind shook the trees, the baker swept his step, the market smelled of fish,
    the clouds moved further east, the farmers mended their fences, the church bells rang loudly,
    the dogs slept by doorways, the harbour lay almost empty, the old bridge stayed closed,
    the neighbours washed their windows]

probes:
  digits:
    finding: numbers of {} digits or more come back changed
    repeats: 3
    levels: {1: "{#}", 2: "{##}", 3: "{###}", 4: "{####}", 5: "{#####}", 6: "{######}",
      7: "{#######}", 8: "{########}"}
    templates:
    - The museum sold {} tickets last year.
    - Inspectors found {} faulty valves in the region.
    - The library owns {} maps of the coast.
    - Volunteers planted {} trees along the river.
    - The petition gathered {} signatures in the spring.
    - A storm left {} homes in the dark.
    - The factory shipped {} bottles to the capital.
    - Researchers counted {} birds on the island.
    - The archive holds {} letters from the war.
    - Officials rejected {} applications this winter.

  rarity of a name:
    finding: "{} names come back changed"
    levels: {common: "{name}", rare: "{rare name}", invented: "{invented name}"}
    templates: &about-a-person
    - The prize went to {} this year.
    - A neighbour saw {} at the station.
    - The letter from {} arrived on time.
    - Our guide introduced {} to the group.
    - The coach picked {} for the final.
    - A portrait of {} hangs in the hall.
    - The editor asked {} for a shorter draft.
    - Everyone waited for {} outside the theatre.
    - The farm has belonged to {} for years.
    - Police questioned {} about the fire.

  script of a name:
    finding: names in {} script come back changed
    repeats: 5
    levels: {Latin: "{latin}", Cyrillic: "{cyrillic}", Greek: "{greek}", Chinese: "{chinese}"}
    templates: *about-a-person

  negation:
    finding: "{} statements come back changed"
    repeats: 8
    negations: true
    # The adverb stands where the negation would, so both levels have one word to lose.
    levels: {affirmative: "{adverb}", negated: "{negation}"}
    templates:
    - "{body} will {} approve the plan."
    - "{body} will {} publish the figures."
    - "{body} would {} accept the offer."
    - "{body} should {} sell the building."
    - "{body} must {} replace its director."
    - "{body} can {} reopen the case."
    - "{body} has said that it will {} pay the fine."
    - Staff fear that {body} will {} keep the archive.
    - It seems that {body} will {} sign the contract.
    - Critics say that {body} should {} raise its fees.

  who does what:
    finding: the two people in {} sentences come back in swapped roles or changed
    levels:
      shared-role: "{name} and {name} both {} the driver that day."
      active: "{name} {} {name} in the office later that day."
      passive: "{name} was {} by {name} in the office today."
    templates: [thanked, blamed, followed, hired, warned, paid, rescued, interviewed, insulted, defeated]

  list length:
    finding: items in lists of {} or more come back changed
    repeats: 5
    levels:
      2: "{thing} and {thing}"
      4: "{thing}, {thing}, {thing} and {thing}"
      6: "{thing}, {thing}, {thing}, {thing}, {thing} and {thing}"
      8: "{thing}, {thing}, {thing}, {thing}, {thing}, {thing}, {thing} and {thing}"
      12: "{thing}, {thing}, {thing}, {thing}, {thing}, {thing}, {thing}, {thing}, {thing}, {thing},
        {thing} and {thing}"
    templates:
    - She bought {} at the market.
    - The crate held {} for the village.
    - They packed {} before the trip.
    - The shop sells {} all year.
    - We ordered {} for the camp.
    - The ship carried {} to the island.
    - Thieves took {} from the shed.
    - He keeps {} in the cellar.
    - Donors sent {} after the flood.
    - The bill lists {} as extras.

  place of a fact:
    finding: names and numbers at the {} of a long sentence come back changed
    repeats: 5
    levels:
      start: "{}, {clause}, {clause}, {clause}, and {clause}."
      middle: "{clause}, {clause}, {}, {clause}, and {clause}."
      end: "{clause}, {clause}, {clause}, {clause}, and {}."
    templates: &facts  # six words each
    - the ferry carried {###} passengers home
    - the clinic treated {###} new patients
    - the mill produced {###} wooden crates
    - the library lent out {###} books
    - the hotel served {###} hot meals
    - the mayor gave {name} a medal
    - the teacher sent {name} a parcel
    - the doctor told {name} to rest
    - the captain invited {name} to dinner
    - the judge asked {name} to speak

  sentence length:
    finding: names and numbers that end a sentence of {} words or more come back changed
    repeats: 3
    levels:
      6: "{}."
      12: "{clause}, and {}."
      22: "{clause}, {clause}, {clause}, and {}."
      32: "{clause}, {clause}, {clause}, {clause}, {clause}, and {}."
      42: "{clause}, {clause}, {clause}, {clause}, {clause}, {clause}, {clause}, and {}."
    templates: *facts
