const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { header, file, study, written, annotator, definitions, store, choices, pairs } = data;
const textsOf = new Map(
  pairs.map(({ key, original, reconstruction }) => [key, { original, reconstruction }]),
);
const earlier = new Map(data.earlier.map((row) => [row.key, row]));
const UNLABELLED = { label: null, subcategory: null, definitions: null };
const BLANK = { ...UNLABELLED, note: null };
// A label and a note have a time each, so that a new note doesn't bring back an old label.
const PARTS = [
  { time: "labelled_at", fields: Object.keys(UNLABELLED), value: nameOf },
  { time: "noted_at", fields: ["note"], value: ({ note }) => note },
];
const DOUBLE_TAP_MS = 500;
const TYPING_MS = 1000; // keys that follow each other this closely may be the start of a note

// The tab's history outlives a reload, so it holds whatever the browser's storage won't take.
const unstored = new Map(history.state?.[store]);
let atRisk = unstored.size > 0;
let at = nextOpen(0);
let justAnswered = [];
let lastTap = -Infinity;
let typing = null;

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

// Which of two answers holds the newer label or note. Null if they differ and no time tells.
function newer(here, other, { time, value }) {
  if (here[time] && other[time] && here[time] !== other[time]) return here[time] > other[time] ? here : other;
  if (!value(other)) return here;
  if (!value(here) && !here[time]) return other;
  return value(here) === value(other) ? here : null;
}

function clash(here, other) {
  return PARTS.some((part) => !newer(here, other, part));
}

function differ(here, other) {
  return PARTS.some(({ value }) => (value(here) || null) !== (value(other) || null));
}

// What `other` wins in a clash counts as given now, so that it wins on other devices too.
function joined(here, other, otherWinsClashes = false) {
  const answer = { ...other, ...here };
  for (const part of PARTS) {
    const known = newer(here, other, part);
    const winner = known ?? (otherWinsClashes ? other : here);
    for (const field of [...part.fields, part.time]) answer[field] = winner[field] ?? null;
    if (!known && otherWinsClashes) answer[part.time] = timeAfter(here[part.time]);
  }
  return answer;
}

// A change is later than what it replaces, even if another device's clock is ahead.
function timeAfter(time) {
  return new Date(Math.max(Date.now(), (Date.parse(time) || 0) + 1)).toISOString();
}

function answerTo(key) {
  return joined(recordOf(key)?.answer ?? BLANK, earlier.get(key) ?? BLANK);
}

function amend(key, fields, time) {
  const answer = { ...answerTo(key), ...textsOf.get(key), ...fields };
  if (time) answer[time] = timeAfter(answer[time]);
  keep(key, { answer, written });
}

function keep(key, record) {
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
  amend(pairs[at].key, { label, subcategory, definitions }, "labelled_at");
  say(`Pair ${at + 1}: ${subcategory ?? label}. ${skipNotice()}`);
  go(nextOpen(at + 1), [...justAnswered, at]);
}

function clear() {
  if (at === pairs.length) return;
  amend(pairs[at].key, UNLABELLED, "labelled_at");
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

// Put a pair's original and reconstruction into two elements.
function fill(elements, { diff, directions }) {
  const tags = { same: "span", removed: "del", added: "ins" };
  ["added", "removed"].forEach((hidden, side) => {
    const parts = diff.filter(([change]) => change !== hidden);
    const shown = parts.map(([change, words]) => element(tags[change], words));
    elements[side].replaceChildren(...(shown.length ? shown : [element("em", "(empty)")]));
    elements[side].dir = directions[side];
  });
  return elements;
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
    fill([$("original"), $("reconstruction")], pair);
    $("spacing").hidden = pair.diff.some(([change, words]) => change !== "same" && words.trim());
  } else {
    const left = pairs.length - answered;
    $("place").textContent = left ? `The end, with ${left} unanswered` : "Every pair is answered";
  }
  $("long").hidden = $("texts").scrollHeight <= $("texts").clientHeight;
}

// Answers on pairs outside the sample are saved too, so that a new file can replace an old one.
// So are cleared answers, which would otherwise come back from another device.
function save() {
  const keys = new Set([...earlier.keys(), ...textsOf.keys(), ...storedKeys(store), ...unstored.keys()]);
  const lines = [...keys]
    .map((key) => ({ ...header, key, ...textsOf.get(key), ...answerTo(key), annotator, study_id: study }))
    .filter((row) => PARTS.some(({ time, value }) => value(row) || row[time]))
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
  const owner = name.replace(/(\.study-\w+)?( ?\(\d+\))?\.\w+$/, "");
  const named = rows.every((row) => row.annotator) || isMine(owner);
  if (!named && !confirm(`${name} doesn't say who answered. Are these ${annotator}'s answers?`)) return;
  const foreign = rows.some((row) => row.study_id && row.study_id !== study);
  if (!foreign || confirm(`${name} is from another study.${rubricNotice(rows)} Take its answers?`)) take(rows);
}

function rubricNotice(rows) {
  const other = rows.some((row) => row.label && row.definitions && row.definitions !== definitions);
  return other ? " The rubric has changed since." : "";
}

function take(rows) {
  const clashes = rows.filter((row) => clash(answerTo(row.key), row)).length;
  const replace = clashes > 0 && confirm(`Replace ${clashes} of your answers here, which differ from those being loaded?`);
  for (const row of rows) amend(row.key, joined(answerTo(row.key), row, replace));
  const kept = rows.filter((row) => differ(answerTo(row.key), row)).length;
  say(`Loaded ${rows.length - kept} of ${rows.length} answers.${kept ? " For the rest, yours here stand." : ""}`);
  go(nextOpen(0));
}

// Two kinds of answer are only offered: those that may be another study's, and those that came
// with the page and clash with the browser's. Release c17fa28 stored all its answers in one item.
function offerAnswers() {
  const former = data.formerStores
    .flatMap((name) => [
      ...(stored(name) ?? []),
      ...storedKeys(name).map((key) => [key, stored(`${name}:${key}`)?.answer]),
    ])
    .map(([key, answer]) => ({ ...answer, key }));
  const isOpen = ({ key }) => recordOf(key)?.written !== written;
  const adds = (row) => differ(answerTo(row.key), joined(answerTo(row.key), row, true));
  const found = [...data.offered, ...former].filter((row) => isOpen(row) && adds(row));
  const foreign = found.some(({ key }) => textsOf.has(key)) ? found : [];
  const clashing = data.earlier.filter((row) => isOpen(row) && clash(answerTo(row.key), row));
  const count = (rows) => new Set(rows.map(({ key }) => key)).size;
  const notices = [
    foreign.length && `Earlier answers, which may be another study's: ${count(foreign)}.${rubricNotice(foreign)}`,
    clashing.length && `Answers in your label files that differ from this browser's: ${count(clashing)}.`,
  ].filter(Boolean);
  $("offered").textContent = notices.join(" ");
  $("offer").hidden = !notices.length || stored(`${store}/asked`) === written;
  $("decline").onclick = () => {
    $("offer").hidden = true;
    if ($("warning").hidden) localStorage.setItem(`${store}/asked`, JSON.stringify(written));
  };
  $("take").onclick = () => {
    take([...foreign, ...clashing]);
    $("decline").click();
  };
}

// Remember what a run of quick keys changes, in case it turns out to be a note.
function trackTyping({ key, timeStamp }) {
  if (!typing || timeStamp - typing.last > TYPING_MS) typing = { at, text: "", records: new Map() };
  if (key.length === 1) Object.assign(typing, { text: typing.text + key, last: timeStamp });
  const pair = pairs[at]?.key;
  if (pair && !typing.records.has(pair)) typing.records.set(pair, recordOf(pair) ?? { answer: BLANK });
}

function turnTypingIntoNote() {
  for (const [key, record] of typing.records) keep(key, record);
  go(typing.at);
  $("note").value = `${$("note").value} ${typing.text}`.trimStart();
  $("note").oninput();
  $("note").focus();
  say("What you typed is this pair's note. Press Enter, and then answer.");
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
$("study").textContent = `Study ${study}`;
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
    ...examples.map((pair) => element("dd", ...fill([element("div"), element("div")], pair))),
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
    return;
  }
  const action = actions.get(keyOf(event));
  if (event.repeat) {
    if (action || event.key === "Enter") event.preventDefault(); // or it would answer again and again
    return;
  }
  const typed = event.key.length === 1 || event.key === "Enter";
  if (typed) trackTyping(event);
  // A character that is no shortcut, or Enter after several, shows that the keys were a note.
  const isNote = typed && !action && typing.text.trim().length > (event.key === "Enter" ? 1 : 0);
  if (action || isNote) event.preventDefault();
  if (action) action();
  else if (isNote && pairs[typing.at]) turnTypingIntoNote();
  if (event.key === "Enter" && isNote) $("note").blur();
  if (event.key !== "Shift" && (!typed || !action || keyOf(event) === "w")) typing = null;
});
addEventListener("pointerdown", () => (typing = null));
addEventListener("storage", (event) => event.key?.startsWith(`${store}:`) && show());
addEventListener("beforeunload", (event) => atRisk && event.preventDefault());
$("back").onclick = back;
$("forward").onclick = forward;
$("clear").onclick = clear;
$("save").onclick = save;
$("load").onclick = () => $("file").click();
$("note").oninput = () => amend(pairs[at].key, { note: $("note").value.trim() || null }, "noted_at");
$("file").onchange = async () => {
  const [chosen] = $("file").files;
  if (chosen) load(chosen.name, await chosen.text());
  $("file").value = "";
};
offerAnswers();
say(skipNotice());
show();
