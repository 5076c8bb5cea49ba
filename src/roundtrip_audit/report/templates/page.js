// The address alone decides what is shown: the report, or a view of the pairs.
const reportLinks = [...byId("top").querySelectorAll("a")];
const outline = [...byId("outline").children];
const section = (hash) => byId(decodeURIComponent(hash.slice(1)));
let fittedTo = 0;

function route() {
  const exploring = location.hash === "#pairs" || location.hash.includes("=");
  byId("top").hidden = exploring;
  byId("explorer").hidden = !exploring;
  byId("to-report").ariaCurrent = exploring ? null : "page";
  byId("to-pairs").ariaCurrent = exploring ? "page" : null;
  typingIn = null;
  if (exploring) showPairs();
  else stackWideTables();
  return exploring;
}

// A table that is wider than the page shows each row as a block, so that no figure is out of view.
function stackWideTables() {
  const width = document.querySelector("article").clientWidth;
  if (!width || width === fittedTo) return;
  fittedTo = width;
  const boxes = [...document.querySelectorAll(".table")];
  for (const box of boxes) box.classList.remove("stacked");
  for (const box of boxes.filter((one) => one.scrollWidth > one.clientWidth)) box.classList.add("stacked");
}

function follow(link) {
  history.replaceState({ leftBy: reportLinks.indexOf(link) }, "");
  if (link.hash !== location.hash) history.pushState(null, "", link.hash);
  const target = route() ? byId("count") : section(link.hash);
  if (link.id === "to-pairs" || link.hash === "#pairs") scrollTo(0, 0);
  else target.scrollIntoView();
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

function markSection() {
  const passed = outline.findLast((link) => section(link.hash).getBoundingClientRect().top < innerHeight / 3);
  for (const link of outline) link.ariaCurrent = link === (passed ?? outline[0]) ? "location" : null;
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  follow(link);
});
// The browser puts the scroll position back once this has put the view back.
addEventListener("popstate", ({ state }) => {
  route();
  reportLinks[state?.leftBy]?.focus({ preventScroll: true });
});
addEventListener("scroll", markSection, { passive: true });
// The cells of a stacked table, and of an example on a phone, leave their columns and so carry their headings.
for (const cell of document.querySelectorAll("article td:not(:empty, :first-child:has(del, ins))")) {
  cell.dataset.heading = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
}
addEventListener("resize", stackWideTables);
route();
markSection();
