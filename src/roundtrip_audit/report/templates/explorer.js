// The explorer's controls. They only write the address, and are drawn from it.
const PAGE_SIZE = 25;
const TITLES = { search: "Search", above: "Cosine above", up_to: "Cosine up to", id: "Pair", sentence: "Sentence" };
const byId = (id) => document.getElementById(id);
const form = byId("filters");
const controls = () => [...form.elements];
const control = (name) => controls().find((one) => one.name === name);
const currentView = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
const addressOf = (view) => `#${String(new URLSearchParams(view)) || "pairs"}`;
let typingIn = null;

function showPairs() {
  const view = currentView();
  const { shown, keptOut } = select(view);
  const pages = Math.max(1, Math.ceil(shown.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(view.get("page")) || 1, 1), pages);
  const onPage = shown.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  byId("rows").replaceChildren(...onPage.map((pair) => card(pair, view.get("search") ?? "")));
  byId("count").textContent = `${number(shown.length)} of ${number(pairs.length)} pair${pairs.length === 1 ? "" : "s"}`;
  byId("to-pairs").href = addressOf(view);
  byId("export").disabled = !shown.length;
  for (const nav of document.querySelectorAll(".pager")) nav.replaceChildren(...pager(view, page, pages));
  byId("active").replaceChildren(...chips(view));
  byId("notice").textContent = notice(view, shown);
  for (const facet of data.facets) offer(facet, [...shown, ...(keptOut.get(facet.name) ?? [])], view);
  for (const one of controls()) if (one !== typingIn) one.value = view.getAll(one.name).at(-1) ?? "";
}

// Each choice says how many pairs it would show.
function offer(facet, among, view) {
  const counts = tally(facet, among);
  const values = [...new Set([...counts.keys(), ...view.getAll(facet.name).filter(Boolean)])];
  if (facet.name !== "condition") values.sort(new Intl.Collator("en", { numeric: true }).compare);
  const title = (value) => described(facet.name, value, view.get("condition"), true);
  const options = values.map((value) => new Option(`${title(value)} (${number(counts.get(value) ?? 0)})`, value));
  control(facet.name).replaceChildren(new Option("any", ""), ...options);
}

function pager(view, page, pages) {
  const step = (to, words) => {
    const others = [...view].filter(([name]) => name !== "page");
    return element("a", to < 1 || to > pages ? {} : { href: addressOf([...others, ["page", to]]) }, words);
  };
  const place = element("span", {}, `Page ${number(page)} of ${number(pages)}`);
  return pages > 1 ? [step(page - 1, "Previous"), place, step(page + 1, "Next")] : [];
}

function chips(view) {
  const filters = filtersOf(view);
  const order = [...view].filter(([name]) => name === "sort");
  const links = filters.map(([name, value], place) => {
    const title = facets.get(name)?.title ?? (Object.hasOwn(TITLES, name) ? TITLES[name] : name);
    const href = addressOf([...filters.filter((_, other) => other !== place), ...order]);
    const choice = described(name, value, view.get("condition"));
    const words = name === "above" && value < -1 ? ["Has a cosine"] : [`${title}: `, element("bdi", {}, choice)];
    const chip = element("a", { href, className: "chip" }, words);
    return Object.assign(chip, { ariaLabel: `Remove the filter ${chip.textContent}` });
  });
  return links.length > 1 ? [...links, element("a", { href: addressOf(order) }, "Clear all")] : links;
}

// An empty list reads as a finding, so say when it comes of something that the run lacks.
function notice(view, shown) {
  const names = filtersOf(view).map(([name]) => name);
  const unknown = names.find((name) => !facets.has(name) && !Object.hasOwn(TITLES, name));
  if (unknown !== undefined) return `No pair of this run has a value for “${unknown}”.`;
  if (!has("cosine") && names.some((name) => Object.hasOwn(BOUNDS, name))) {
    return "These pairs have no cosines, so the cosine filter is ignored.";
  }
  if (isIncomplete(view)) {
    return `This list is incomplete. Only a random sample was read word by word, which left out ${number(data.unread)} of the run's changed pairs.`;
  }
  return shown.length ? "" : "No pair passes all of these filters.";
}

function change({ target }) {
  const view = currentView();
  view.delete("page");
  if (target.value) view.set(target.name, target.value);
  else view.delete(target.name);
  // A typed word is one step back, not one a letter.
  history[target === typingIn ? "replaceState" : "pushState"](null, "", addressOf(view));
  typingIn = target.matches("input") ? target : null;
  showPairs();
  const headerEnd = document.querySelector("header").offsetHeight;
  if (byId("count").getBoundingClientRect().top < headerEnd) byId("count").scrollIntoView();
}

function exportView() {
  const file = new Blob([csv(select(currentView()).shown)], { type: "text/csv" });
  const download = isIncomplete(currentView()) ? "pairs-incomplete.csv" : "pairs.csv";
  element("a", { href: URL.createObjectURL(file), download }).click();
}

if (!has("cosine")) byId("rare").replaceChildren();
for (const { name, title, common } of data.facets) {
  const label = element("label", {}, title, element("select", { name }));
  if (common) byId("common").append(label);
  else byId("rare").insertBefore(label, control("above")?.parentNode ?? null);
}
byId("more").hidden = !byId("rare").children.length;
for (const [name, title] of Object.entries(MEASURES).filter(([name]) => has(name))) {
  control("sort").append(new Option(`${title}, highest first`, `-${name}`), new Option(`${title}, lowest first`, name));
}
byId("explorer").addEventListener("input", change);
form.addEventListener("submit", (event) => event.preventDefault());
byId("export").addEventListener("click", exportView);
