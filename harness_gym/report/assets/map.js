// The map: a row for each task, and a column for each harness or run. Where tasks have harnesses
// of their own, a column is only a place in its group.
const RAMP = [[253, 236, 210], [110, 175, 190], [20, 70, 125]];
const MAP_ROWS = 25;
const NAMED_COLUMNS = 40;
const WIDE_COLUMNS = 6;

const columnOf = (episode) => episode.run || episode.harness;
const designed = episodes.filter(({ isAdded }) => !isAdded);
const mapColumns = data.runs.length ? data.runs : [...new Set(designed.map(columnOf))].sort(byName);
const isMapWide = mapColumns.length <= WIDE_COLUMNS;
const isMapGrouped = !isMapWide && !data.runs.length && data.components.length > 0;
const mapTasks = [...grouped(designed, ({ task }) => task)].map(([task, own]) => {
  const [cells, mean] = [grouped(own, columnOf), meanScore(own)];
  const means = [...cells.values()].map(meanScore).filter((score) => score !== null);
  const spread = means.reduce((sum, score) => sum + Math.abs(score - mean), 0) / (means.length || 1);
  return { task, cells, mean, spread };
});
const MAP_ORDERS = new Map([
  ["", (a, b) => b.spread - a.spread],
  ["lowest", (a, b) => a.mean - b.mean],
  ["name", (a, b) => byName(a.task, b.task)],
]);
const leadingComponent = data.components.find(({ realizations }) =>
  realizations.some(([label]) => label === data.leading));
let mapSettings;

function colourOf(score) {
  const place = 2 * share(score);
  const stop = Math.min(1, Math.floor(place));
  const mix = (start, at) => Math.round(start + (place - stop) * (RAMP[stop + 1][at] - start));
  return `rgb(${RAMP[stop].map(mix)})`;
}

// Bands of columns. `cellsOf(task)` has a place for each of the band's columns.
function mapBands(component, tasks) {
  const bands = isMapGrouped
    ? component.realizations.map(([label]) =>
      ({ label, names: mapColumns.filter((name) => labelsOf.get(name).includes(label)) }))
    : [{ names: mapColumns }];
  return bands.map(({ label, names }) => {
    const all = ({ cells }) => names.map((name) => cells.get(name));
    if (!isMapGrouped || mapColumns.length <= NAMED_COLUMNS) return { label, names, width: names.length, cellsOf: all };
    const width = Math.max(0, ...tasks.map((task) => all(task).filter(Boolean).length));
    return { label, width, cellsOf: (task) => Object.assign(Array(width).fill(), all(task).filter(Boolean)) };
  }).filter(({ width }) => width);
}

function mapCell(cell) {
  const [score, first] = [meanScore(cell), typical(cell)];
  const unscored = cell.filter((episode) => !isScored(episode)).length;
  const where = first.run ? `in ${first.run}` : `under ${titled(first.harness)}`;
  const title = `${first.task} ${where}: ${points(score)}`
    + (cell.length > 1 ? `, from ${counted(cell.length, "episode")}` : "")
    + (unscored && score !== null ? `, of which ${unscored} unscored` : "");
  const rival = first.run && data.runs.find((run) => run !== first.run);
  const rivals = rival ? byTask.get(first.task).filter(({ run }) => run === rival) : [];
  const pair = rivals.length ? tellingPair(cell, rivals) : [first, counterpart(first)];
  const link = element("a", { href: transcriptsAddress("map", mapSettings, ...pair), title });
  link.className = score === null ? "unscored" : unscored ? "partly" : "";
  if (score !== null) link.style.backgroundColor = colourOf(score);
  if (score === null || share(score) > 0.65) link.style.color = "#fff";
  if (isMapWide) link.append(points(score));
  return link;
}

function mapHead(bands) {
  const rows = [];
  if (isMapGrouped) {
    rows.push(bands.map(({ label, width }) =>
      element("th", { colSpan: width, className: "band first" }, `${label} `, muted(meaning(label)))));
  }
  if (bands.every(({ names }) => names)) {
    rows.push(bands.flatMap(({ names }) => names.map((name) => (isMapWide
      ? element("th", { className: "band" }, `${name} `, muted(data.runs.length ? "" : meaning(name)))
      : element("th", { title: meaning(name) }, element("span", { className: "upright" }, name))))));
  }
  return element("thead", {}, ...rows.map((cells) => element("tr", {}, element("td"), ...cells)));
}

function drawMap(settings) {
  mapSettings = settings;
  const component = data.components.find(({ title }) => title === settings.get("group"))
    ?? leadingComponent ?? data.components[0];
  const order = MAP_ORDERS.has(settings.get("order")) ? settings.get("order") : "";
  const pages = Math.ceil(mapTasks.length / MAP_ROWS);
  const page = Math.max(1, Math.min(pages, parseInt(settings.get("page"), 10) || 1));
  const start = (page - 1) * MAP_ROWS;
  const tasks = [...mapTasks].sort(MAP_ORDERS.get(order)).slice(start, start + MAP_ROWS);
  const bands = mapBands(component, tasks);
  const rows = tasks.map((task) => {
    const href = addressOf("episodes", new URLSearchParams({ of: task.task }));
    const cells = bands.flatMap((band) => band.cellsOf(task).map((cell, at) =>
      element("td", { className: at ? "" : "first" }, cell ? mapCell(cell) : "")));
    return element("tr", {}, element("th", { scope: "row" }, element("a", { href }, task.task)), ...cells);
  });
  byId("map-table").replaceChildren(mapHead(bands), element("tbody", {}, ...rows));
  withArrowKeys(byId("map-table"), rows.map((row) => [...row.querySelectorAll("a")]));

  byId("map-group").value = component?.title;
  byId("map-order").value = order;
  byId("map-pages").hidden = pages < 2;
  byId("map-range").textContent = `Tasks ${start + 1} to ${start + tasks.length} of ${mapTasks.length}`;
  for (const [id, to] of [["map-previous", page - 1], ["map-next", page + 1]]) {
    byId(id).disabled = to < 1 || to > pages;
    byId(id).onclick = () => go("map", changed(settings, { page: to }));
  }
}

byId("map-group").append(...data.components.map(({ title }) => new Option(title, title)));
byId("map-control").hidden = !isMapGrouped;
byId("map-low").textContent = Math.round(100 * lowest);
byId("map-high").textContent = Math.round(100 * highest);
byId("map-group").onchange = ({ target }) => go("map", changed(mapSettings, { group: target.value }));
byId("map-order").onchange = ({ target }) => go("map", changed(mapSettings, { order: target.value, page: null }));
for (const name of ["mouseover", "focusin"]) {
  byId("map-table").addEventListener(name, ({ target }) => { byId("map-readout").textContent = target.title; });
}
addView("map", drawMap);
