// The list of episodes, which every figure on the page leads to.
const PAGE_ROWS = 15;
const hasSteps = episodes.some(({ step }) => step);
const ORDERS = new Map([
  ["", hasSteps ? ["Latest step first", ({ episode }) => -stepOf(episode)] : ["In order of task", () => 0]],
  ["lowest", ["Lowest score first", ({ episode }) => episode.score ?? Number.MAX_VALUE]],
  ["highest", ["Highest score first", ({ episode }) => -(episode.score ?? -Number.MAX_VALUE)]],
  ["longest", ["Most turns first", ({ episode }) => -episode.turns]],
]);
data.judged.forEach(([name, words], at) => {
  const rankOf = ({ episode }) => episode.grades[at] ?? Number.MAX_VALUE;
  if (episodes.some(({ grades }) => grades[at])) ORDERS.set(name, [`Lowest ${words} first`, rankOf]);
});
let listed = { settings: new URLSearchParams() };

async function drawEpisodes(settings) {
  const mine = (listed = { settings, items: [], rows: PAGE_ROWS });
  const query = (settings.get("search") ?? "").toLowerCase().trim();
  const filters = filtersIn(settings);
  drawEpisodeControls(settings, filters);
  let some = episodes.filter((episode) => filters.every(([name, value]) => FILTERS[name].fits(episode, value)));
  let parts = new Set();
  if (query && settings.has("inside")) {
    byId("episode-count").textContent = "Searching…";
    parts = await partsWith(plain(query), some, () => listed === mine);
    if (listed !== mine) return;
  }
  const matches = matcher(query);
  if (query) some = some.filter((e) => matches(e) || e.parts.some((part) => parts.has(part)));

  mine.lean = settings.has("first") ? (settings.get("first") === "gain" ? 1 : -1) : 0;
  mine.items = mine.lean ? contrasted(some, settings) : some.map((episode) => ({ episode }));
  const rankOf = mine.lean
    ? ({ gap }) => (gap === null ? Number.MAX_VALUE : -mine.lean * gap)
    : (ORDERS.get(settings.get("order")) ?? ORDERS.get(""))[1];
  mine.items.sort((a, b) => rankOf(a) - rankOf(b));
  const added = some.filter(({ isAdded }) => isAdded).length;
  byId("episode-count").textContent = added && added === some.length
    ? `${counted(added, "episode")} added under the base harness`
    : counted(some.length - added, "episode")
      + (added ? `, and ${added.toLocaleString("en")} added under the base harness` : "");
  drawEpisodeRows();
}

function drawEpisodeControls(settings, filters) {
  if (byId("episode-search").value !== (settings.get("search") ?? "")) {
    byId("episode-search").value = settings.get("search") ?? "";
  }
  byId("episode-inside").checked = settings.has("inside");
  byId("episode-order").value = ORDERS.has(settings.get("order")) ? settings.get("order") : "";
  byId("episode-order").hidden = settings.has("first");
  const chip = (words, without) =>
    element("a", { className: "chip", href: addressOf("episodes", without), title: "Remove" }, words);
  const chips = filters.map(([name, value]) => chip(
    FILTERS[name].words(value),
    new URLSearchParams([...settings].filter((pair) => pair[0] !== name || pair[1] !== value)),
  ));
  if (settings.has("first")) {
    const against = settings.get("against_run") ?? (settings.getAll("against").map(titled).join(" with ") || "the rest");
    const words = `largest ${settings.get("first") === "gain" ? "gain" : "loss"} against ${against} first`;
    chips.push(chip(words, changed(settings, { first: null, against: null, against_run: null })));
  }
  byId("episode-filters").replaceChildren(...chips);
}

function episodeCells({ episode, others }) {
  const other = others?.length ? tellingPair([episode], others, listed.lean)[1] : counterpart(episode);
  const href = transcriptsAddress("episodes", listed.settings, episode, other);
  const added = episode.isAdded ? [element("span", { className: "tag" }, "added")] : [];
  const trouble = episode.counts.map((name) => countWords.get(name)).join(", ");
  const graded = data.judged.findIndex(([name]) => name === listed.settings.get("order"));
  const under = (each) => [element("span", { className: "code" }, each.harness), muted(meaning(each.harness))];
  return [
    ["Task", "text task", element("a", { href }, episode.task), ...added],
    data.runs.length && ["Run", "text", episode.run],
    ["Harness", "text", ...under(episode)],
    ["Ended", "text", endingWords.get(episode.ending), muted(isScored(episode) ? trouble : episode.note.slice(0, 100))],
    hasSteps && ["Step", "", episode.step],
    ["Turns", "", episode.turns],
    ["Score", "strong", points(episode.score)],
    graded >= 0 && ["Model-judged", "strong", episode.grades[graded]?.toFixed(2) ?? "–"],
    listed.lean && ["Opens beside", "text", ...(other ? (other.run ? [other.run] : under(other)) : ["–"])],
    listed.lean && ["Its score", "strong", other ? points(other.score) : "–"],
  ].filter(Boolean);
}

function drawEpisodeRows() {
  const rows = listed.items.slice(0, listed.rows).map(episodeCells);
  const cell = ([heading, className, ...children]) => {
    const node = element("td", { className }, ...children);
    node.dataset.heading = heading;
    return node;
  };
  const headings = (rows[0] ?? []).map(([heading, className]) => element("th", { className }, heading));
  byId("episode-table").replaceChildren(
    element("thead", {}, element("tr", {}, ...headings)),
    element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells.map(cell)))),
  );
  byId("episode-more").hidden = listed.items.length <= listed.rows;
}

function filterChoices() {
  const used = (valuesOf) => [...new Set(episodes.flatMap(valuesOf))].filter(Boolean);
  return [
    ["Run", "run", data.runs],
    ["Step", "step", used(({ step }) => step).sort(byName).reverse()],
    ["Ending", "ending", [...endingWords.keys()]],
    ["Behaviour", "count", used(({ counts }) => counts)],
    ["Harness", "under", used((e) => (e.labels.length ? e.labels : e.harness)).sort(byName)],
  ].filter(([, , values]) => values.length).map(([label, name, values]) =>
    element("optgroup", { label }, ...values.map((value) =>
      new Option(FILTERS[name].words(value), new URLSearchParams({ [name]: value })))));
}

function changeEpisodes(changes, options) {
  go("episodes", changed(listed.settings, changes), options);
}

function addChosenFilter() {
  const [[name, value] = []] = new URLSearchParams(filterMenu.value);
  filterMenu.value = "";
  if (!name || listed.settings.getAll(name).includes(value)) return;
  // An episode has several realizations and counts, but one run, step and ending.
  if (name !== "under" && name !== "count") changeEpisodes({ [name]: value });
  else go("episodes", new URLSearchParams([...listed.settings, [name, value]]));
}

// A closed menu reports a change at every key, though nothing is chosen until Enter or Tab.
const filterMenu = byId("episode-add");
let isKeyBeingHandled = false;
filterMenu.append(new Option("Add a filter", ""), ...filterChoices());
filterMenu.onkeydown = filterMenu.onkeypress = (event) => {
  isKeyBeingHandled = event.key !== "Enter" && event.key !== "Tab";
  setTimeout(() => { isKeyBeingHandled = false; });
  if (event.key === "Enter" && filterMenu.value) event.preventDefault();
  if (!isKeyBeingHandled) addChosenFilter();
};
filterMenu.onchange = () => isKeyBeingHandled || addChosenFilter();
filterMenu.onpointerdown = ({ target }) => { if (target === filterMenu) filterMenu.value = ""; };
byId("episode-order").append(...[...ORDERS].map(([value, [words]]) => new Option(words, value)));
byId("episode-order").onchange = ({ target }) => changeEpisodes({ order: target.value });
byId("episode-inside").onchange = ({ target }) => changeEpisodes({ inside: target.checked ? "yes" : null });
byId("episode-search").oninput = ({ target }) =>
  changeEpisodes({ search: target.value }, { replaces: here().settings.has("search") });
byId("episode-more").onclick = () => {
  const firstNew = listed.rows;
  listed.rows += 100;
  drawEpisodeRows();
  byId("episode-table").querySelectorAll("a")[firstNew].focus({ preventScroll: true });
};
byId("episode-table").onclick = ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a")?.click();
};
addView("episodes", drawEpisodes);
