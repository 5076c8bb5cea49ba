// The address alone decides what is shown: the report, or a view of the pairs.
const reportLinks = [...byId("top").querySelectorAll("a")];
const outline = [...byId("outline").children];
const section = (hash) => byId(decodeURIComponent(hash.slice(1)));

function route() {
  const exploring = location.hash === "#pairs" || location.hash.includes("=");
  byId("top").hidden = exploring;
  byId("explorer").hidden = !exploring;
  byId("to-report").ariaCurrent = exploring ? null : "page";
  byId("to-pairs").ariaCurrent = exploring ? "page" : null;
  typingIn = null;
  if (exploring) showPairs();
  return exploring;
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
// On a phone the cells of the headline and of an example leave their columns, and so carry their headings.
document.querySelector("article table")?.classList.add("headline");
for (const cell of document.querySelectorAll(".headline td, table:has(del, ins) td + td:not(:empty)")) {
  cell.dataset.heading = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
}
route();
markSection();
