"use strict";
const PAGE_SIZE = 100;
const DIFF_TAGS = { s: "span", r: "del", a: "ins" };
const byId = (id) => document.getElementById(id);
const form = byId("filters");
const fields = form.elements;
const field = (name) => fields.namedItem(name); // `fields.length` is the count, not our select

const data = JSON.parse(byId("data").textContent);
const pairs = data.rows.map((row) => {
  const pair = Object.fromEntries(data.columns.map((name, index) => [name, row[index]]));
  const without = (change) => pair.diff.filter((part) => part[0] !== change).map((part) => part[1]);
  const texts = [without("a").join(" "), without("r").join(" "), pair.reason, pair.id];
  pair.searchable = texts.join("\n").toLowerCase();
  return pair;
});
let shown = pairs;
let start = 0;

// Text only ever enters the page as text nodes.
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function hasLabel(pair, wanted) {
  if (wanted === "failed") return pair.label === null;
  if (wanted === "judged") return pair.label !== null;
  if (wanted === "fabricated") return pair.label !== null && pair.label !== "faithful";
  return !wanted || pair.label === wanted;
}

function applyFilters() {
  const want = Object.fromEntries(new FormData(form));
  const search = want.search.toLowerCase();
  shown = pairs.filter((pair) =>
    hasLabel(pair, want.label) &&
    (!want.condition || pair.condition === want.condition) &&
    (!want.length || pair.length === want.length) &&
    (!want.above || (pair.cosine !== null && pair.cosine > Number(want.above))) &&
    (!want.up_to || (pair.cosine !== null && pair.cosine <= Number(want.up_to))) &&
    pair.searchable.includes(search));
  if (want.sort) {
    const key = want.sort.slice(1);
    const sign = want.sort[0] === "-" ? -1 : 1;
    shown.sort((a, b) => (a[key] === null) - (b[key] === null) || sign * (a[key] - b[key]));
  }
  showPage(0);
}

function tableRow(pair) {
  const fixed = (value, digits) => element("td", value === null ? "" : value.toFixed(digits));
  const diff = pair.diff.flatMap(([change, words]) => [element(DIFF_TAGS[change], words), " "]);
  const why = [pair.reason, pair.words.join("; ")].map((text) => element("small", text));
  return element("tr",
    element("td", ...diff),
    element("td", pair.label ?? "no label", ...why),
    element("td", pair.condition),
    fixed(pair.score, 2), fixed(pair.cosine, 3), fixed(pair.chrf, 1), fixed(pair.tokens, 0));
}

function showPage(first) {
  start = first;
  const end = Math.min(start + PAGE_SIZE, shown.length);
  byId("rows").replaceChildren(...shown.slice(start, end).map(tableRow));
  const range = shown.length ? `, showing ${start + 1} to ${end}` : "";
  byId("count").textContent = `${shown.length} of ${pairs.length} pairs match${range}`;
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === shown.length;
}

function follow(hash) {
  if (!hash.includes("=")) return;
  const wanted = new URLSearchParams(hash.slice(1));
  for (const name of new FormData(form).keys()) field(name).value = wanted.get(name) ?? "";
  applyFilters();
  byId("pairs").scrollIntoView();
}

for (const name of ["condition", "length"]) {
  const values = new Set(pairs.map((pair) => pair[name]).filter((value) => value !== null));
  field(name).append(...[...values].map((value) => new Option(value, value)));
}
form.addEventListener("input", applyFilters);
form.addEventListener("reset", () => setTimeout(applyFilters));
form.addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => showPage(start - PAGE_SIZE));
byId("next").addEventListener("click", () => showPage(start + PAGE_SIZE));
document.addEventListener("click", (event) => follow(event.target.closest("a")?.hash ?? ""));
applyFilters();
follow(location.hash);
