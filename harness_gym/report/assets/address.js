// The address is the page's state: `#view?settings`, with `task`, `left` and `right` while
// transcripts are open. So a reload, Back and a copied link all work.
const NO_TRANSCRIPTS = { task: null, left: null, right: null };
const views = new Map();

function addView(name, draw) {
  views.set(name, { draw, drawn: null });
}

function here() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, settings: new URLSearchParams(query.join("?")) };
}

function changed(settings, changes) {
  const copy = new URLSearchParams(settings);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === undefined || value === "") copy.delete(name);
    else copy.set(name, value);
  }
  return copy;
}

function addressOf(view, settings) {
  return String(settings) ? `#${view}?${settings}` : `#${view}`;
}

function transcriptsAddress(view, settings, left, right) {
  return addressOf(view, changed(settings, { task: left.task, left: left.key, right: right?.key }));
}

// For a view's own controls, which must not scroll the page.
function go(view, settings, { replaces = false } = {}) {
  history[replaces ? "replaceState" : "pushState"](null, "", addressOf(view, settings));
  followAddress(false);
}

function followAddress(scrolls) {
  const { view, settings } = here();
  // A view is drawn again only if its settings changed, so that it keeps the focus.
  for (const [name, each] of views) {
    const own = changed(name === view ? settings : each.drawn ?? "", NO_TRANSCRIPTS);
    if (String(own) !== each.drawn) each.draw(own);
    each.drawn = String(own);
  }
  if (scrolls && views.has(view)) {
    byId(view).tabIndex = -1;
    byId(view).focus({ preventScroll: true });
    byId(view).scrollIntoView();
  }
  showTranscripts(settings);
}

addEventListener("hashchange", () => followAddress(!byId("viewer").open && !here().settings.has("left")));
addEventListener("click", (event) => {
  const address = event.target.closest("a[href^='#']")?.getAttribute("href");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!isPlain || !views.has(address?.slice(1).split("?")[0])) return;
  // The browser would ignore a second click on one link, and would take the focus from it.
  event.preventDefault();
  if (address !== location.hash) history.pushState(null, "", address);
  followAddress(!here().settings.has("left"));
});
