// The address is the page's state: `#view?settings`, with `task`, `left` and `right` while
// transcripts are open. The other views' settings follow, as in `map.order=name`. So a reload,
// Back and a copied link all work.
const NO_TRANSCRIPTS = { task: null, left: null, right: null };
const views = new Map();

function addView(name, draw) {
  views.set(name, { draw, drawn: null });
}

function parsed(address) {
  const [view, ...query] = address.slice(1).split("?");
  return { view, settings: new URLSearchParams(query.join("?")) };
}

function here() {
  return parsed(location.hash);
}

function settingsOf(name) {
  const { view, settings } = here();
  const own = [...settings].flatMap(([key, value]) => {
    const [owner, setting] = key.includes(".") ? key.split(".") : [view, key];
    return owner === name ? [[setting, value]] : [];
  });
  return changed(own, NO_TRANSCRIPTS);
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

// Gives one view new settings, and keeps the others'. A view's own controls must not scroll the page.
function go(view, settings, { replaces = false, scrolls = false } = {}) {
  const others = [...views.keys()].filter((name) => name !== view)
    .flatMap((name) => [...settingsOf(name)].map(([key, value]) => [`${name}.${key}`, value]));
  const address = addressOf(view, new URLSearchParams([...settings].filter(([key]) => !key.includes(".")).concat(others)));
  if (replaces) history.replaceState(history.state, "", address);
  else if (address !== location.hash) history.pushState({ followsOurs: true }, "", address);
  followAddress(scrolls);
}

function followAddress(scrolls) {
  const { view, settings } = here();
  const section = scrolls && view && byId(view);
  if (section) {
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
  }
  // A view is drawn again only if its settings changed, so that it keeps the focus.
  for (const [name, each] of views) {
    const own = settingsOf(name);
    if (String(own) !== each.drawn) each.draw(own);
    each.drawn = String(own);
  }
  if (section) section.scrollIntoView();
  showTranscripts(settings);
}

// Transcripts open over the page, which stays where it was.
addEventListener("hashchange", ({ oldURL, newURL }) => followAddress(!/[?&]left=/.test(oldURL + newURL)));
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const { view, settings } = parsed(link.getAttribute("href"));
  go(view, link.closest("nav") ? settingsOf(view) : settings, { scrolls: !settings.has("left") });
});
