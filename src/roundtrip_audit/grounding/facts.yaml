# For each kind of thing, its fields: the type of value, ways to ask for it, and ways to state it.
town:
  - value: year
    ask: ["When was {it} founded?", "In what year was {it} first settled?"]
    say: ["{it} was founded in {value}.", "Settlers founded {it} in {value}.", "In {value} the town of {it} was first settled."]
  - value: person
    ask: ["Who is the mayor of {it}?", "Who serves as {it}'s mayor?"]
    say: ["The mayor of {it} is {value}.", "{value} serves as mayor of {it}.", "{it} has elected {value} as its mayor."]
  - value: place
    ask: ["Which river flows through {it}?", "On which river does {it} lie?"]
    say: ["{it} lies on the river {value}.", "The river {value} flows through {it}.", "A river called the {value} divides {it}."]
  - value: count
    ask: ["How many people live in {it}?", "What is the population of {it}?"]
    say: ["{it} has {value} inhabitants.", "Some {value} people live in {it}.", "The census put {it}'s population at {value}."]
ship:
  - value: year
    ask: ["When was the {it} launched?", "In what year did the {it} first sail?"]
    say: ["The {it} was launched in {value}.", "In {value} the ship {it} first sailed.", "The launch of the {it} took place in {value}."]
  - value: person
    ask: ["Who was the captain of the {it}?", "Who commanded the {it}?"]
    say: ["{value} commanded the {it}.", "The {it} sailed under Captain {value}.", "The captain of the {it} was {value}."]
  - value: place
    ask: ["Where was the {it} built?", "Which port built the {it}?"]
    say: ["The {it} was built at {value}.", "Shipwrights in {value} built the {it}.", "A yard in the port of {value} made the {it}."]
  - value: count
    ask: ["How many tons could the {it} carry?", "What was the {it}'s capacity in tons?"]
    say: ["The {it} could carry {value} tons.", "The hold of the {it} took {value} tons.", "Up to {value} tons of cargo fitted in the {it}."]
company:
  - value: person
    ask: ["Who founded {it}?", "Who started the firm {it}?"]
    say: ["{value} founded the firm {it}.", "{it} was started by {value}.", "The founder of {it} is {value}."]
  - value: place
    ask: ["Where is {it} based?", "In which city are {it}'s headquarters?"]
    say: ["{it} is based in {value}.", "The headquarters of {it} are in {value}.", "{value} is home to the firm {it}."]
  - value: goods
    ask: ["What does {it} make?", "Which product does {it} manufacture?"]
    say: ["{it} makes {value}.", "The factories of {it} turn out {value}.", "{it} is a manufacturer of {value}."]
  - value: count
    ask: ["How many people work for {it}?", "How many employees does {it} have?"]
    say: ["{it} employs {value} people.", "{value} people work for {it}.", "The staff of {it} numbers {value}."]
novel:
  - value: person
    ask: ["Who wrote {it}?", "Who is the author of {it}?"]
    say: ["{value} wrote the novel {it}.", "{it} is a novel by {value}.", "The author of {it} is {value}."]
  - value: person
    ask: ["Who translated {it}?", "Who is the translator of {it}?"]
    say: ["{value} translated {it}.", "{it} was put into English by {value}.", "The translator of {it} is {value}."]
  - value: year
    ask: ["When was {it} published?", "In what year did {it} come out?"]
    say: ["{it} was published in {value}.", "The novel {it} came out in {value}.", "In {value} the first edition of {it} appeared."]
  - value: place
    ask: ["Where is {it} set?", "Where does the story of {it} take place?"]
    say: ["{it} is set in {value}.", "The story of {it} takes place in {value}.", "{value} is the setting of {it}."]
observatory:
  - value: year
    ask: ["When did the {it} Observatory open?", "In what year was the {it} Observatory opened?"]
    say: ["The {it} Observatory opened in {value}.", "In {value} the {it} Observatory was opened.", "Work at the {it} Observatory began in {value}."]
  - value: year
    ask: ["When did the {it} Observatory close?", "In what year was the {it} Observatory shut?"]
    say: ["The {it} Observatory closed in {value}.", "In {value} the {it} Observatory was shut.", "The {it} Observatory ran until {value}."]
  - value: person
    ask: ["Who designed the {it} Observatory?", "Who was the architect of the {it} Observatory?"]
    say: ["{value} designed the {it} Observatory.", "The {it} Observatory was designed by {value}.", "The {it} Observatory's architect was {value}."]
  - value: count
    ask: ["How many comets did the {it} Observatory record?", "What number of comets was seen from the {it} Observatory?"]
    say: ["The {it} Observatory recorded {value} comets.", "{value} comets were seen from the {it} Observatory.", "Logs of the {it} Observatory list {value} comets."]
