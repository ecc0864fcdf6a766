// The task-by-harness map. Where tasks have harnesses of their own, a row is a place in a group.
const RAMP = [[253, 236, 210], [110, 175, 190], [20, 70, 125]];
const NAMED_ROWS = 40;
const GROUP_GAP = 8;
const WIDEST_CANVAS = 16000;

const mapColumns = [...grouped(designed, (episode) => episode.task).values()]
  .map((own) => ({ mean: meanScore(own), cells: grouped(own, (episode) => episode.harness) }))
  .sort((a, b) => b.mean - a.mean);
const mapHarnesses = [...new Set(designed.map((episode) => episode.harness))].sort();

function colourOf(score) {
  if (score === null) return "#d6249f";
  const place = 2 * share(score);
  const stop = Math.min(1, Math.floor(place));
  const mix = (start, at) => Math.round(start + (place - stop) * (RAMP[stop + 1][at] - start));
  return `rgb(${RAMP[stop].map(mix)})`;
}

// Bands of rows: each has a label, and for every column its cells from top to bottom.
function mapBands() {
  const component = data.components[byId("map-group").value];
  const groups = component
    ? component.realizations.map(([label, title]) => ({
      label: `${label} ${title}`,
      names: mapHarnesses.filter((name) => labelsOf.get(name).includes(label)),
    }))
    : [{ label: "", names: mapHarnesses }];
  return groups.flatMap(({ label, names }) => {
    const cellsOf = (some) => mapColumns.map(({ cells }) =>
      some.map((name) => cells.get(name)).filter(Boolean));
    if (component && mapHarnesses.length > NAMED_ROWS) {
      return [{ label, columns: cellsOf(names), gap: GROUP_GAP }];
    }
    return names.map((name, at) =>
      ({ label: name, columns: cellsOf([name]), gap: at === names.length - 1 ? GROUP_GAP : 0 }));
  });
}

function drawMap() {
  const bands = mapBands();
  for (const band of bands) {
    band.rows = band.columns.reduce((most, cells) => Math.max(most, cells.length), 0);
  }
  const rows = bands.reduce((sum, band) => sum + band.rows, 0);
  const rowHeight = bands.length === rows ? 18 : Math.max(2, Math.min(18, Math.floor(480 / rows)));
  let height = 0;
  byId("map-labels").replaceChildren(...bands.filter((band) => band.rows).map((band) => {
    const label = element("div", {}, band.label);
    label.style.cssText = `height:${band.rows * rowHeight}px;margin-bottom:${band.gap}px`;
    band.top = height;
    height += band.rows * rowHeight + band.gap;
    return label;
  }));

  const count = Math.max(1, mapColumns.length);
  const fitting = Math.min(64, Math.max(3, byId("map-frame").clientWidth / count));
  const columnWidth = Math.min(fitting, WIDEST_CANVAS / count);
  const width = Math.floor(columnWidth * count);
  const canvas = byId("map-canvas");
  const density = Math.min(2, devicePixelRatio);
  Object.assign(canvas, { width: width * density, height: height * density });
  canvas.style.cssText = `width:${width}px;height:${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  const edge = (at) => Math.round(at * columnWidth);
  for (const band of bands) {
    band.columns.forEach((cells, column) => cells.forEach((cell, row) => {
      pen.fillStyle = colourOf(meanScore(cell));
      pen.fillRect(
        edge(column), band.top + row * rowHeight,
        edge(column + 1) - edge(column) - (columnWidth > 8), rowHeight - (rowHeight > 8),
      );
    }));
  }

  const cellAt = ({ offsetX, offsetY }) => {
    const band = bands.findLast((each) => each.top <= offsetY);
    const cells = band?.columns[Math.floor(offsetX / columnWidth)];
    return cells?.[Math.floor((offsetY - band.top) / rowHeight)];
  };
  canvas.onmousemove = (event) => {
    const cell = cellAt(event);
    byId("map-readout").textContent = cell
      ? `${cell[0].task} under ${cell[0].harness}: ${points(meanScore(cell))}` : "";
  };
  canvas.onclick = (event) => cellAt(event) && openViewer(typical(cellAt(event)));
}

const leadingComponent = data.components.findIndex(({ realizations }) =>
  realizations.some(([label]) => label === data.leading));
byId("map-group").append(...data.components.map(({ title }, at) =>
  new Option(title, at, false, at === leadingComponent)));
byId("map-control").hidden = !data.components.length;
byId("map-low").textContent = Math.round(100 * lowest);
byId("map-high").textContent = Math.round(100 * highest);
byId("map-group").onchange = drawMap;
addEventListener("resize", drawMap);
drawMap();
