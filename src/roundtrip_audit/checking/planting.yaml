# What the planted edits draw on. The order decides which a seed picks.
additions:
- at a cost of nine million dollars
- despite protests in Lisbon
- according to a leaked memo
- because of a shortage of copper
- with help from Norway

same meaning:
  cannot: can't
  do not: don't
  it is: it's
  we will: we'll
  we're: we are
  in order to: to
  began: started
  begin: start
  buy: purchase
  choose: select
  nearly: almost
  often: frequently
  quickly: rapidly
  largest: biggest
  tonight: this evening
  entire: whole
  children: kids
  percent: per cent
  two: '2'
  three: '3'

invented names: [Belmora, Castellan, Drummond, Halvorsen, Okonkwo, Tashkent]
