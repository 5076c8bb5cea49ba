const $ = (id) => document.getElementById(id);
const { header, file, store, task, precedence, choices, pairs } = JSON.parse($("data").textContent);
const textsOf = new Map(
  pairs.map(({ key, original, reconstruction }) => [key, { original, reconstruction }]),
);
const BLANK = { label: null, subcategory: null, note: null };

let answers = new Map(recall());
let at = firstOpen();
let atRisk = false;

// The tab's history outlives a reload, so it stands in where there is no storage.
function recall() {
  try {
    return history.state ?? JSON.parse(localStorage.getItem(store));
  } catch {
    return null;
  }
}

function remember() {
  try {
    localStorage.setItem(store, JSON.stringify([...answers]));
  } catch {
    $("warning").hidden = false;
    atRisk = true;
    history.replaceState([...answers], "");
  }
}

function answerAt(place) {
  return answers.get(pairs[place]?.key) ?? BLANK;
}

function firstOpen() {
  const place = pairs.findIndex((_, place) => !answerAt(place).label);
  return place < 0 ? pairs.length : place;
}

function amend(fields) {
  answers.set(pairs[at].key, { ...answerAt(at), ...fields });
  remember();
}

function choose({ label, subcategory }) {
  if (at === pairs.length) return;
  amend({ label, subcategory });
  say(`Pair ${at + 1}: ${subcategory ?? label}`);
  go(firstOpen());
}

// Never past the first open pair, since labelling only chosen pairs would bias the rate.
function go(place) {
  at = Math.max(0, Math.min(place, firstOpen()));
  show();
  scrollTo(0, 0);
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
  const answered = pairs.filter((_, place) => answerAt(place).label).length;
  const pair = pairs[at];
  $("count").textContent = `${answered} of ${pairs.length}`;
  $("progress").value = answered / (pairs.length || 1);
  $("back").disabled = at === 0;
  $("forward").disabled = at >= firstOpen();
  $("pair").hidden = !pair;
  $("done").hidden = Boolean(pair);
  if (!pair) return;
  const { label, subcategory, note } = answerAt(at);
  $("place").textContent = `Pair ${at + 1}: which label fits?`;
  $("original").replaceChildren(...side(pair.diff, "added"));
  $("reconstruction").replaceChildren(...side(pair.diff, "removed"));
  $("spacing").hidden = pair.diff.some(([change, words]) => change !== "same" && words.trim());
  $("note").value = note ?? "";
  for (const choice of choices) {
    const chosen = choice.label === label && choice.subcategory === subcategory;
    choice.button.setAttribute("aria-pressed", chosen);
  }
}

function save() {
  const lines = [...answers]
    .filter(([, { label, note }]) => label || note)
    .map(([key, answer]) => JSON.stringify({ ...header, key, ...textsOf.get(key), ...answer }) + "\n");
  if (!lines.length) return say("There is nothing to save yet.");
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/octet-stream" }));
  link.download = file;
  link.click();
  atRisk = false;
  say(`Saved as ${file}, among your downloads.`);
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

// Rows for other pairs are kept too, so that saving over the loaded file loses nothing.
function load(text) {
  const rows = rowsIn(text).map((row) => ({ ...BLANK, ...row }));
  if (!rows.length) return say("That is not a label file saved by this page.");
  const matching = rows.filter(({ key }) => textsOf.has(key)).length;
  if (!matching) return say("That file holds none of these pairs.");
  const clashes = rows.filter(({ key, label, subcategory }) => {
    const here = answers.get(key);
    return here?.label && label && (here.label !== label || here.subcategory !== subcategory);
  });
  const question = `The file differs from ${clashes.length} of your answers here. Take the file's?`;
  const declined = clashes.length && !confirm(question) ? clashes : [];
  for (const row of rows.filter((row) => !declined.includes(row))) {
    const here = answers.get(row.key) ?? BLANK;
    const { label, subcategory } = row.label ? row : here;
    answers.set(row.key, { ...row, label, subcategory, note: here.note ?? row.note });
  }
  remember();
  say(`Loaded ${matching - declined.length} of these pairs.`);
  go(firstOpen());
}

$("task").textContent = task;
$("precedence").textContent = precedence;
for (const choice of choices) {
  const { key, label, subcategory, definition, examples } = choice;
  const title = element("b", key && element("kbd", key), " ", subcategory ?? label);
  choice.button = element("button", title, element("small", definition));
  choice.button.onclick = (event) => {
    if (event.detail) choice.button.blur(); // or the space bar would answer the next pair alike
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

const back = () => go(at - 1);
const forward = () => go(at + 1);
const actions = new Map([
  ...choices.map((choice) => [choice.key, () => choose(choice)]),
  ["u", back],
  ["arrowleft", back],
  ["arrowright", forward],
  ["w", () => $("note").focus()],
]);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("note")) {
    if (event.key === "Enter" || event.key === "Escape") $("note").blur();
  } else if (actions.has(event.key.toLowerCase())) {
    event.preventDefault();
    if (!event.repeat) actions.get(event.key.toLowerCase())();
  }
});
addEventListener("storage", (event) => {
  if (event.key !== store || !event.newValue) return;
  answers = new Map(JSON.parse(event.newValue)); // from another tab, whose work must not be undone
  go(firstOpen());
});
addEventListener("beforeunload", (event) => atRisk && event.preventDefault());
$("back").onclick = back;
$("forward").onclick = forward;
$("save").onclick = save;
$("load").onclick = () => $("file").click();
$("note").oninput = () => amend({ note: $("note").value.trim() || null });
$("file").onchange = async () => {
  const [chosen] = $("file").files;
  if (chosen) load(await chosen.text());
  $("file").value = "";
};
show();
