// One pair, as the reader sees it.
const DIFF_TAGS = { s: "span", r: "del", a: "ins" };
const DIGITS = { score: 2, cosine: 4, chrf: 1, tokens: 0 };
const WORTH_A_LINE = /^(changed$|differs$|missed_by$|input$|ruling$|said:)/;
const rightToLeft = { a: new Set(data.rtl.original), r: new Set(data.rtl.reconstruction) };
const siblings = new Map();
for (const { sentence } of pairs) siblings.set(sentence, (siblings.get(sentence) ?? 0) + 1);

// Text only ever enters the page as text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function linkTo(view, ...children) {
  return element("a", { href: `#${new URLSearchParams(view)}` }, ...children);
}

function spacesApart(part) {
  const words = part.slice(1).trim();
  if (part[0] === "s" || !words) return [part];
  const start = part.indexOf(words, 1);
  return [`s${part.slice(1, start)}`, part[0] + words, `s${part.slice(start + words.length)}`];
}

// For each place in a text, whether it is in one of the search's words.
function hits(text, words) {
  const hit = new Uint8Array(text.length);
  const letters = words.length ? [...text.matchAll(/.\p{M}*/gsu)] : [];
  const plain = letters.map(([letter]) => folded(letter));
  const sources = letters.flatMap((letter, place) => Array(plain[place].length).fill(letter));
  const whole = plain.join("");
  for (const word of words) {
    for (let at = -1; (at = whole.indexOf(word, at + 1)) >= 0; ) {
      const last = sources[at + word.length - 1];
      hit.fill(1, sources[at].index, last.index + last[0].length);
    }
  }
  return hit;
}

// A hit may run across several parts, so hits are found in the whole text.
function marked(parts, sought) {
  const whole = joined(parts);
  const hit = hits(whole, sought);
  let at = 0;
  return parts.flatMap(spacesApart).map((part) => {
    const node = element(DIFF_TAGS[part[0]]);
    for (const end = at + part.length - 1; at < end; ) {
      const start = at;
      while (at < end && hit[at] === hit[start]) at++;
      node.append(hit[start] ? element("mark", {}, whole.slice(start, at)) : whole.slice(start, at));
    }
    return node;
  });
}

function texts(pair, sought) {
  const exact = pair.diff.every((part) => part[0] === "s");
  const sides = exact ? { "Exact copy": "a" } : { Original: "a", Reconstruction: "r" };
  return element("dl", {}, Object.entries(sides).flatMap(([title, without]) => {
    const parts = marked(side(pair, without), sought);
    const dir = rightToLeft[without].has(pair.index) ? "rtl" : "ltr";
    const text = element("dd", { dir }, parts.length ? parts : element("em", {}, "(empty)"));
    return [element("dt", {}, title), text];
  }));
}

function cause(pair) {
  if (!pair.cause) return [];
  const { parting_word: word, parting_rank: rank, parting_probability: chance } = pair;
  const place = word ? ["at “", element("bdi", {}, word), "”"] : ["at the original's end"];
  return [
    `${data.causes[pair.cause]}.`,
    ...(word == null ? [] : [" The texts part ", ...place, "."]),
    rank != null && ` The right token had probability ${Number(chance.toPrecision(2))} and rank ${number(rank)}.`,
  ];
}

function facts(pair, sought) {
  const measured = Object.entries(MEASURES)
    .filter(([name]) => pair[name] != null)
    .map(([name, title]) => [title, pair[name].toFixed(DIGITS[name])]);
  const others = data.facets
    .filter((facet) => WORTH_A_LINE.test(facet.name) && valuesOf(pair, facet).length)
    .map((facet) => [
      facet.title,
      plainValues(pair, facet).map((value) => described(facet.name, value, pair.condition)).join(", "),
    ]);
  const own = data.own
    .filter(([, values]) => values[pair.index])
    .map(([name, values]) => [name, marked([`s${values[pair.index]}`], sought)]);
  return [...own, ...measured, ...others].map(([title, value]) =>
    element("span", {}, `${title} `, element("bdi", {}, value)));
}

function card(pair, search) {
  const sought = searchWords(search);
  const id = pair.id === search.trim() ? element("mark", {}, pair.id) : pair.id;
  const kind = !pair.label ? "unlabelled" : pair.label === "faithful" ? "faithful" : "fabricated";
  const substituted = facets.has("substituted") && valuesOf(pair, facets.get("substituted"))[0];
  const name = substituted ? `${pair.label} of ${substituted}` : pair.label;
  const label = [name ?? "no label", pair.subcategory].filter(Boolean).join(": ");
  const others = siblings.get(pair.sentence);
  const note = (title, children) =>
    children.length > 0 && element("p", { className: "note" }, element("b", {}, title), element("span", {}, children));
  const edits = (pair.words ?? []).filter((words) => !pair.reason?.includes(words));
  const reason = [pair.reason, edits.length && `(${edits.join("; ")})`].filter(Boolean).join(" ");
  return element("li", { className: kind },
    element("p", { className: "about" },
      element("b", { className: "label" }, label),
      element("bdi", { className: "condition" }, pair.condition),
      linkTo({ id: pair.id }, "id ", element("code", {}, id)),
      others > 1 && linkTo({ sentence: pair.sentence }, `Compare its ${others} conditions`)),
    texts(pair, sought),
    note("Reason", reason ? marked([`s${reason}`], sought) : []),
    note("Cause", cause(pair)),
    Object.entries(data.notes[pair.index] ?? {}).map(([person, text]) =>
      note("Note", [element("bdi", {}, person), ": ", element("bdi", {}, text)])),
    element("p", { className: "facts" }, facts(pair, sought)));
}

function number(value) {
  return value.toLocaleString("en");
}
