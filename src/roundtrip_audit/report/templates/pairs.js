// The pairs, and which of them a view holds. A view is the URLSearchParams of an address.
const data = JSON.parse(document.getElementById("data").textContent);
const facets = new Map(data.facets.map((facet) => [facet.name, facet]));
const has = (column) => data.columns.includes(column);
const pairs = data.rows.map((row, index) => {
  const [diff, ...verbatim] = data.texts[index];
  const pair = { index, diff, verbatim };
  data.columns.forEach((name, place) => (pair[name] = row[place]));
  pair.original = joined(side(pair, "a"));
  pair.reconstruction = joined(side(pair, "r"));
  return pair;
});
const MEASURES = { score: "Judge's score", cosine: "Cosine", chrf: "chrF", tokens: "Length" };
const BOUNDS = { above: (cosine, edge) => cosine > edge, up_to: (cosine, edge) => cosine <= edge };
const LOOK_ALIKES = ["'‘’ʼ`´′", '"“”„«»″', "-‐‑‒–—−", "OØ", "LŁ", "DĐ"];
const LOOK_ALIKE = new RegExp(`[${LOOK_ALIKES.map((group) => group.slice(1)).join("")}]`, "g");
// Accents, and the optional vowels of Hebrew and Arabic. Other scripts' marks make another letter.
const ACCENTS = /(?=\p{M})[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/gu;
const ownValues = (pair) => data.own.map(([, values]) => values[pair.index]);

// A part of a diff is its text after one letter: s for same, r for removed or a for added.
function side(pair, without) {
  return pair.diff.filter((part) => part[0] !== without);
}

function joined(parts) {
  return parts.map((part) => part.slice(1)).join("");
}

function valuesOf(pair, facet) {
  return facet.lists[facet.codes[pair.index]];
}

// A rater's label comes last, after the groups that it belongs to.
function plainValues(pair, facet) {
  return valuesOf(pair, facet).slice(facet.name.startsWith("said:") ? -1 : 0);
}

function filtersOf(view) {
  return [...view].filter(([name, value]) => value && name !== "sort" && name !== "page");
}

// A text as the search reads it: in one case, with one style of quote, dash and space, and no accents.
function folded(text) {
  const bare = text.normalize("NFD").replace(ACCENTS, "").normalize().toUpperCase().replace(/\s/g, " ");
  return bare.replace(LOOK_ALIKE, (one) => LOOK_ALIKES.find((group) => group.includes(one))[0]);
}

// What a pair must hold: each word of a search, and each phrase that stands in quotes.
function searchWords(search) {
  const terms = folded(search).matchAll(/"([^"]+)"?|(?<!\S)'(.+?)'(?!\S)|([^\s"]+|^"$)/g);
  return [...terms].map(([, double, single, word]) => double ?? single ?? word);
}

// A gate's name is followed by its threshold, which each condition sets for itself.
function described(name, value, condition, brief = false) {
  if (name === "label" && value === "failed") return "no label";
  if (!["missed_by", "held_by"].includes(name) || !Object.hasOwn(data.thresholds, value)) return value;
  const all = Object.entries(data.thresholds[value]);
  const own = all.find(([each]) => each === condition);
  if (own || all.every(([, limit]) => limit === all[0][1])) return `${value} holding back ${(own ?? all[0])[1]}`;
  if (brief) return `${value} at each condition's own threshold`;
  return `${value} holding back ${all.map(([each, limit]) => `${limit} under ${each}`).join(", ")}`;
}

function testFor(name, value) {
  if (name === "search") {
    const words = searchWords(value);
    return (pair) => {
      pair.searched ??= folded([pair.original, pair.reconstruction, pair.reason, ...ownValues(pair)].join("\0"));
      return pair.id === value.trim() || words.every((word) => pair.searched.includes(word));
    };
  }
  if (Object.hasOwn(BOUNDS, name)) {
    return (pair) => !has("cosine") || (pair.cosine !== null && BOUNDS[name](pair.cosine, Number(value)));
  }
  if (name === "id" || name === "sentence") return (pair) => pair[name] === value;
  const facet = facets.get(name);
  return (pair) => facet !== undefined && valuesOf(pair, facet).includes(value);
}

// Whether a view has a filter that knows only a sample of the pairs.
function isIncomplete(view) {
  const sampled = ([name, value]) => Object.hasOwn(data.sampled, name) && data.sampled[name].includes(value);
  return data.unread > 0 && filtersOf(view).some(sampled);
}

// The view's pairs, and for each filter's name the pairs that it alone keeps out.
function select(view) {
  const tests = filtersOf(view).map(([name, value]) => [name, testFor(name, value)]);
  const shown = [];
  const keptOut = new Map(tests.map(([name]) => [name, []]));
  for (const pair of pairs) {
    const failed = tests.filter(([, test]) => !test(pair));
    if (!failed.length) shown.push(pair);
    else if (failed.every(([name]) => name === failed[0][0])) keptOut.get(failed[0][0]).push(pair);
  }
  const [, falling, key] = /^(-?)(.*)/.exec(view.get("sort") ?? "");
  if (Object.hasOwn(MEASURES, key) && has(key)) {
    shown.sort((a, b) => (a[key] === null) - (b[key] === null) || (falling ? -1 : 1) * (a[key] - b[key]));
  }
  return { shown, keptOut };
}

function tally(facet, among) {
  const counts = new Map(facet.lists.flat().map((value) => [value, 0]));
  for (const pair of among) {
    for (const value of valuesOf(pair, facet)) counts.set(value, counts.get(value) + 1);
  }
  return counts;
}

// As readers/spreadsheet.py writes it: nothing can run as a formula, and Excel sees that it is UTF-8.
function csv(shown) {
  const formula = new RegExp(`^${data.formula}`);
  const cell = (value) => {
    if (Array.isArray(value)) return cell(value.join("; "));
    if (typeof value !== "string") return value ?? "";
    return `"${formula.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
  };
  const own = data.own.map(([name]) => name);
  const others = data.facets.filter(({ name }) => !has(name) && !name.startsWith("by:"));
  const filters = others.map(({ name }) => (own.includes(name) ? `filter:${name}` : name));
  const headings = ["original", "reconstruction", ...data.columns, ...own, ...filters];
  const rows = shown.map((pair) => [
    ...(pair.verbatim.length ? pair.verbatim : [pair.original, pair.reconstruction]),
    ...data.columns.map((name) => pair[name]),
    ...ownValues(pair),
    ...others.map((facet) => plainValues(pair, facet)),
  ]);
  return "\ufeff" + [headings, ...rows].map((row) => row.map(cell).join(",") + "\r\n").join("");
}
