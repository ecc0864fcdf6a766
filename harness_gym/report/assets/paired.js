// The paired plot: each task's score on one side against its score on another.
const PLOT = { left: 50, bottom: 380, size: 365 };
const LISTED_TASKS = 8;

function pairedSides() {
  const sides = [...grouped(episodes, (episode) => episode.harness)]
    // In a shifted design, most harnesses meet too few tasks to be worth a plot.
    .filter(([, own]) => 2 * new Set(own.map((episode) => episode.task)).size >= byTask.size)
    .map(([name]) => ({ key: name, name, fits: (episode) => episode.harness === name }))
    .sort((a, b) => a.name.localeCompare(b.name));
  if (sides.some(({ key }) => key === data.base)) {
    sides.push({ key: "rest", name: "all but the base", fits: (e) => e.harness !== data.base });
  }
  for (const [label, title] of data.components.flatMap(({ realizations }) => realizations)) {
    const fits = (episode) => !episode.isReference && episode.labels.includes(label);
    if (designed.some(fits)) sides.push({ key: label, name: `any with ${label}, ${title}`, fits });
  }
  return sides;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function pairedFrame(across, up) {
  const { left, bottom, size } = PLOT;
  const nodes = [0, 0.25, 0.5, 0.75, 1].flatMap((part) => {
    const [x, y] = [left + part * size, bottom - part * size];
    const label = Math.round(100 * (lowest + part * (highest - lowest)));
    return [
      shape("line", { x1: x, x2: x, y1: bottom, y2: bottom - size }),
      shape("line", { x1: left, x2: left + size, y1: y, y2: y }),
      shape("text", { x, y: bottom + 24 }, label),
      shape("text", { x: left - 22, y: y + 4 }, label),
    ];
  });
  const turned = `translate(10 ${bottom - size / 2}) rotate(-90)`;
  return [
    ...nodes,
    shape("line", { class: "diagonal", x1: left, y1: bottom, x2: left + size, y2: bottom - size }),
    shape("text", { x: left + size / 2, y: bottom + 44 }, across.name),
    shape("text", { transform: turned }, up.name),
  ];
}

function drawPaired() {
  const [across, up] = [sides[byId("paired-x").value], sides[byId("paired-y").value]];
  const pairs = [...byTask].map(([task, own]) => {
    const [xs, ys] = [own.filter(across.fits), own.filter(up.fits)];
    const open = () => openViewer(typical(xs), typical(ys));
    return { task, open, x: meanScore(xs), y: meanScore(ys) };
  }).filter(({ x, y }) => x !== null && y !== null);

  // Tasks with equal scores share a dot, which grows with their number.
  const dots = [...grouped(pairs, ({ x, y }) => `${points(x)} across, ${points(y)} up`)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([place, [first, ...more]]) => {
      const name = more.length ? `${first.task} and ${more.length} more` : first.task;
      const dot = shape("circle", {
        cx: PLOT.left + share(first.x) * PLOT.size,
        cy: PLOT.bottom - share(first.y) * PLOT.size,
        r: Math.min(14, 3 + 2 * Math.sqrt(1 + more.length)),
      }, shape("title", {}, `${name}: ${place}`));
      dot.onclick = first.open;
      return dot;
    });
  byId("paired-plot").replaceChildren(...pairedFrame(across, up), ...dots);

  const moved = pairs.filter(({ x, y }) => Math.abs(x - y) > 1e-9)
    .sort((a, b) => Math.abs(b.x - b.y) - Math.abs(a.x - a.y));
  const above = moved.filter(({ x, y }) => y > x).length;
  byId("paired-count").textContent = `Tasks above the diagonal: ${above}. `
    + `Below: ${moved.length - above}. On it: ${pairs.length - moved.length}.`
    + (moved.length ? " The farthest:" : "");
  byId("paired-list").replaceChildren(...moved.slice(0, LISTED_TASKS).map(({ task, open, x, y }) =>
    element("li", {}, element("button", { className: "link", onclick: open }, task),
      element("span", { className: "muted" }, ` ${points(x)} → ${points(y)}`))));
}

const sides = pairedSides();
const sideAt = (key) => sides.findIndex((side) => side.key === key);
const leadingBase = data.components[leadingComponent]?.realizations[0][0];
const firstPair = [data.papersPair, [leadingBase, data.leading], [data.base, "rest"]]
  .map((keys) => keys.map(sideAt))
  .find((places) => !places.includes(-1)) ?? [0, Math.min(1, sides.length - 1)];
["paired-x", "paired-y"].forEach((id, axis) => {
  byId(id).append(...sides.map(({ name }, at) => new Option(name, at, false, at === firstPair[axis])));
  byId(id).onchange = drawPaired;
});
if (sides.length && new Set(episodes.map((episode) => episode.harness)).size > 1) {
  drawPaired();
} else {
  const reason = "This plot needs two harnesses that met the same tasks.";
  document.querySelector(".paired").replaceWith(element("p", {}, reason));
}
