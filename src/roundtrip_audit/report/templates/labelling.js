const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { header, file, annotator, definitions, store, choices, pairs } = data;
const textsOf = new Map(
  pairs.map(({ key, original, reconstruction }) => [key, { original, reconstruction }]),
);
const earlier = new Map(data.earlier.map((row) => [row.key, row]));
const UNLABELLED = { label: null, subcategory: null, definitions: null };
const BLANK = { ...UNLABELLED, note: null };
const DOUBLE_TAP_MS = 500;

// The tab's history outlives a reload, so it holds whatever the browser's storage won't take.
const unstored = new Map(history.state?.[store]);
let atRisk = unstored.size > 0;
let at = nextOpen(0);
let justAnswered = [];
let lastTap = -Infinity;

function stored(name) {
  try {
    return JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

function storedKeys(name) {
  try {
    const items = Object.keys(localStorage).filter((item) => item.startsWith(`${name}:`));
    return items.map((item) => item.slice(name.length + 1)).sort();
  } catch {
    return [];
  }
}

// Each pair is an item of its own, read afresh each time, so two tabs can't undo each other.
function recordOf(key) {
  return unstored.get(key) ?? stored(`${store}:${key}`);
}

function nameOf({ label, subcategory }) {
  return subcategory ?? label;
}

// An answer that came with the page yields to the browser's, unless it is one never given here:
// then the file was corrected elsewhere.
function answerTo(key) {
  const carried = earlier.get(key) ?? BLANK;
  const record = recordOf(key);
  if (!record) return carried;
  const corrected = carried.label && !record.seen.includes(nameOf(carried));
  const [first, second] = corrected ? [carried, record.answer] : [record.answer, carried];
  return { ...second, ...first, note: first.note ?? second.note };
}

function amend(key, fields) {
  const before = answerTo(key);
  const answer = { ...before, ...textsOf.get(key), ...fields };
  const seen = new Set([...(recordOf(key)?.seen ?? []), nameOf(before), nameOf(answer)]);
  const record = { answer, seen: [...seen] };
  try {
    localStorage.setItem(`${store}:${key}`, JSON.stringify(record));
    if (!unstored.delete(key)) return;
  } catch {
    unstored.set(key, record);
    $("warning").hidden = false;
    atRisk = true;
  }
  history.replaceState({ [store]: [...unstored] }, "");
}

function nextOpen(from) {
  const place = pairs.findIndex(({ key }, place) => place >= from && !answerTo(key).label);
  return place < 0 ? pairs.length : place;
}

function states() {
  const answered = pairs.map(({ key }) => Boolean(answerTo(key).label));
  const last = answered.lastIndexOf(true);
  return answered.map((done, place) => (done ? "answered" : place < last ? "skipped" : "open"));
}

function skipNotice() {
  const skipped = states().filter((state) => state === "skipped").length;
  return skipped ? `${skipped} skipped, which will count as “unsure”.` : "";
}

function choose({ label, subcategory }) {
  if (at === pairs.length) return;
  amend(pairs[at].key, { label, subcategory, definitions });
  say(`Pair ${at + 1}: ${subcategory ?? label}. ${skipNotice()}`);
  go(nextOpen(at + 1), [...justAnswered, at]);
}

function clear() {
  if (at === pairs.length) return;
  amend(pairs[at].key, UNLABELLED);
  say(`Pair ${at + 1} is cleared. ${skipNotice()}`);
  show();
}

function go(place, trail = []) {
  at = Math.max(0, Math.min(place, pairs.length));
  justAnswered = trail;
  show();
  $("texts").scrollTop = 0;
}

function say(message) {
  $("status").textContent = message;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function side(diff, hidden) {
  const tags = { same: "span", removed: "del", added: "ins" };
  const parts = diff.filter(([change]) => change !== hidden);
  const shown = parts.map(([change, words]) => element(tags[change], words));
  return shown.length ? shown : [element("em", "(empty)")];
}

function line(parts) {
  return Object.assign(element("div", ...parts), { dir: "auto" });
}

function show() {
  const all = states();
  const answered = all.filter((state) => state === "answered").length;
  const pair = pairs[at];
  const { label, subcategory, note } = pair ? answerTo(pair.key) : BLANK;
  $("count").textContent = `${answered} of ${pairs.length}`;
  $("progress").value = answered / (pairs.length || 1);
  $("back").disabled = at === 0 && !justAnswered.length;
  $("forward").disabled = $("answer").disabled = $("pair").hidden = !pair;
  $("clear").disabled = !label;
  $("done").hidden = Boolean(pair);
  $("note").value = note ?? "";
  for (const choice of choices) {
    const chosen = choice.label === label && choice.subcategory === subcategory;
    choice.button.setAttribute("aria-pressed", chosen);
  }
  all.forEach((state, place) => {
    const button = $("overview").children[place];
    Object.assign(button, { className: state, ariaLabel: `Pair ${place + 1}, ${state}` });
    button.setAttribute("aria-current", place === at);
  });
  if (pair) {
    $("place").textContent = `Pair ${at + 1}: which label fits?`;
    $("original").replaceChildren(...side(pair.diff, "added"));
    $("reconstruction").replaceChildren(...side(pair.diff, "removed"));
    $("spacing").hidden = pair.diff.some(([change, words]) => change !== "same" && words.trim());
  } else {
    const left = pairs.length - answered;
    $("place").textContent = left ? `The end, with ${left} unanswered` : "Every pair is answered";
  }
  $("long").hidden = $("texts").scrollHeight <= $("texts").clientHeight;
}

// Answers on pairs outside the sample are saved too, so that a new file can replace an old one.
function save() {
  const keys = new Set([...earlier.keys(), ...textsOf.keys(), ...storedKeys(store), ...unstored.keys()]);
  const lines = [...keys]
    .map((key) => ({ ...header, key, ...textsOf.get(key), ...answerTo(key), annotator }))
    .filter(({ label, note }) => label || note)
    .map((row) => JSON.stringify({ ...row, note: row.note || null }) + "\n");
  if (!lines.length) return say("There is nothing to save yet.");
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/octet-stream" }));
  link.download = file;
  link.click();
  atRisk = false;
  say(`Saved as ${file}. ${skipNotice()}`);
}

function isAnswer(row) {
  const ours = row.format === header.format && row.version === header.version;
  const known = !row.label || choices.some(({ label }) => label === row.label);
  return ours && known && typeof row.key === "string";
}

function rowsIn(text) {
  try {
    const rows = text.split("\n").filter((line) => line.trim()).map((line) => JSON.parse(line));
    return rows.every(isAnswer) ? rows : [];
  } catch {
    return [];
  }
}

function isMine(name) {
  const plain = (text) => String(text).trim().normalize().toLowerCase();
  return plain(name) === plain(annotator);
}

function load(name, text) {
  const rows = rowsIn(text);
  if (!rows.length) return say("That is not a label file saved by this page.");
  if (!rows.some(({ key }) => textsOf.has(key))) return say("That file holds none of these pairs.");
  const other = rows.find((row) => row.annotator && !isMine(row.annotator));
  if (other) return say(`Not loaded: that file is ${other.annotator}'s.`);
  const named = rows.every((row) => row.annotator) || isMine(name.replace(/( ?\(\d+\))?\.\w+$/, ""));
  if (named || confirm(`${name} doesn't say who answered. Are these ${annotator}'s answers?`)) take(rows);
}

function take(rows) {
  const clashes = rows.filter((row) => {
    const here = answerTo(row.key);
    return here.label && row.label && nameOf(here) !== nameOf(row);
  });
  const question = `Replace ${clashes.length} of your answers here, which differ from those being loaded?`;
  const declined = clashes.length && !confirm(question) ? clashes : [];
  for (const row of rows) {
    const here = answerTo(row.key);
    const replaces = row.label && nameOf(row) !== nameOf(here) && !declined.includes(row);
    const answer = replaces ? { ...BLANK, ...row } : { ...row, ...here };
    amend(row.key, { ...answer, note: here.note || row.note || null });
  }
  say(`Loaded ${rows.length - declined.length} answers.`);
  go(nextOpen(0));
}

// A page that this one replaced may have been another study's, so its answers are only offered.
// Release c17fa28 kept them all in one item.
function offerFormerAnswers() {
  const rows = data.formerStores
    .flatMap((name) => [
      ...(stored(name) ?? []),
      ...storedKeys(name).map((key) => [key, stored(`${name}:${key}`).answer]),
    ])
    .map(([key, answer]) => ({ ...answer, key }))
    .filter(({ key, label, note }) => (label || note) && !recordOf(key))
    .filter((row) => nameOf(row) !== nameOf(answerTo(row.key)) || (row.note && !answerTo(row.key).note));
  $("offer").hidden = !rows.length;
  $("offered").textContent = `An earlier page left ${rows.length} other answers in this browser.`;
  $("take").onclick = () => {
    take(rows);
    $("offer").hidden = true;
  };
}

// A Latin letter means itself wherever the layout puts it. Other scripts, and the row of digits,
// which AZERTY shifts, go by the key's place.
function keyOf({ key, code }) {
  const byPlace = code.startsWith("Digit") || (code.startsWith("Key") && /[^ -\u024f]/.test(key));
  return (byPlace ? code.at(-1) : key).toLowerCase();
}

// Found out now, since a warning that came with the first answer would move the buttons.
try {
  localStorage.setItem(store, "[]");
} catch {
  $("warning").hidden = false;
}
$("person").textContent = annotator;
$("task").textContent = data.task;
$("precedence").textContent = data.precedence;
pairs.forEach((_, place) => {
  const button = element("button", place + 1);
  button.onclick = () => {
    go(place);
    scrollTo(0, 0);
  };
  $("overview").append(button);
});
for (const choice of choices) {
  const { key, label, subcategory, definition, examples } = choice;
  const title = element("b", key && element("kbd", key), " ", subcategory ?? label);
  choice.button = element("button", title, element("small", definition));
  choice.button.onclick = (event) => {
    if (event.detail) choice.button.blur(); // or the space bar would answer the next pair alike
    if (performance.now() - lastTap < DOUBLE_TAP_MS) return;
    lastTap = performance.now();
    choose(choice);
  };
  if (!subcategory) $("choices").append(element("div"));
  $("choices").lastChild.append(choice.button);
  $("rubric").append(
    element("dt", subcategory ? `${subcategory} (a kind of ${label})` : label),
    element("dd", definition),
    ...examples.map((diff) => element("dd", line(side(diff, "added")), line(side(diff, "removed")))),
  );
}

const back = () => go(justAnswered.at(-1) ?? at - 1, justAnswered.slice(0, -1));
const forward = () => go(at + 1);
const actions = new Map([
  ...choices.map((choice) => [choice.key, () => choose(choice)]),
  ["u", back],
  ["arrowleft", back],
  ["arrowright", forward],
  ["x", clear],
  ["w", () => $("note").focus()],
]);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("note")) {
    if (event.key === "Enter" || event.key === "Escape") $("note").blur();
  } else if (actions.has(keyOf(event))) {
    event.preventDefault();
    if (!event.repeat) actions.get(keyOf(event))();
  } else if (event.repeat && event.key === "Enter") {
    event.preventDefault(); // held down, it would press the focused button again and again
  }
});
addEventListener("storage", (event) => event.key?.startsWith(`${store}:`) && show());
addEventListener("beforeunload", (event) => atRisk && event.preventDefault());
$("back").onclick = back;
$("forward").onclick = forward;
$("clear").onclick = clear;
$("save").onclick = save;
$("load").onclick = () => $("file").click();
$("note").oninput = () => amend(pairs[at].key, { note: $("note").value.trim() });
$("file").onchange = async () => {
  const [chosen] = $("file").files;
  if (chosen) load(chosen.name, await chosen.text());
  $("file").value = "";
};
offerFormerAnswers();
say(skipNotice());
show();
