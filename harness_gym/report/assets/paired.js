// The paired plot: each task's score on one side against its score on another.
const PLOT = { left: 50, bottom: 380, size: 365 };
const LISTED_TASKS = 8;
const LABEL_CHARACTERS = 56;

function pairedSides() {
  const side = (key, name, fits) => {
    const label = name.length > LABEL_CHARACTERS ? `${name.slice(0, LABEL_CHARACTERS - 1)}…` : name;
    return { key, name, label, fits };
  };
  if (data.runs.length) return data.runs.map((run) => side(run, run, (e) => e.run === run && !e.isAdded));
  const sides = [...grouped(episodes, ({ harness }) => harness)]
    // In a shifted design, most harnesses meet too few tasks to be worth a plot.
    .filter(([, own]) => 2 * new Set(own.map(({ task }) => task)).size >= byTask.size)
    .map(([name]) => side(name, titled(name), ({ harness }) => harness === name))
    .sort((a, b) => byName(a.name, b.name));
  if (sides.some(({ key }) => key === data.base)) {
    sides.push(side("rest", "all but the base harness", ({ harness }) => harness !== data.base));
  }
  const steps = [...new Set(episodes.map(stepOf))].filter(Number.isInteger).sort((a, b) => a - b);
  if (steps.length > 1) {
    const middle = steps[Math.ceil(steps.length / 2)];
    sides.push(side("early", `training before step ${middle}`, (e) => stepOf(e) < middle));
    sides.push(side("late", `training from step ${middle}`, (e) => stepOf(e) >= middle));
  }
  for (const label of titleOf.keys()) {
    const fits = (episode) => !episode.isAdded && episode.labels.includes(label);
    if (designed.some(fits) && !designed.every(fits)) sides.push(side(label, `any with ${titled(label)}`, fits));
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
    shape("text", { x: left + size / 2, y: bottom + 44 }, across.label),
    shape("text", { transform: turned }, up.label),
  ];
}

function pairedDots(pairs, settings) {
  // Tasks with equal scores share a dot, which grows with their number and leads to a list of them.
  return [...grouped(pairs, ({ place }) => place)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([place, [first, ...more]]) => {
      const name = more.length ? `${first.task} and ${more.length} more` : first.task;
      const dot = shape("circle", {
        cx: PLOT.left + share(first.x) * PLOT.size,
        cy: PLOT.bottom - share(first.y) * PLOT.size,
        r: Math.min(14, 4 + 2 * Math.sqrt(1 + more.length)),
      });
      const href = more.length ? addressOf("paired", changed(settings, { dot: place })) : first.address();
      const look = place === settings.get("dot") ? "chosen" : "";
      return { ...first, node: shape("a", { href, class: look }, shape("title", {}, `${name}: ${place}`), dot) };
    });
}

function drawPaired(settings) {
  const [across, up] = ["x", "y"].map((axis, at) => sideNamed(settings.get(axis)) ?? firstPair[at]);
  [byId("paired-x").value, byId("paired-y").value] = [across.key, up.key];
  const pairs = [...byTask].map(([task, own]) => {
    const [xs, ys] = [own.filter(across.fits), own.filter(up.fits)];
    const address = () => transcriptsAddress("paired", settings, ...tellingPair(xs, ys));
    const [x, y] = [xs, ys].map(meanScore);
    return { task, address, x, y, place: `${points(x)} across, ${points(y)} up` };
  }).filter(({ x, y }) => x !== null && y !== null);

  const dots = pairedDots(pairs, settings);
  byId("paired-plot").replaceChildren(...pairedFrame(across, up), ...dots.map(({ node }) => node));
  withArrowKeys(byId("paired-plot"), [dots.sort((a, b) => a.x - b.x || a.y - b.y).map(({ node }) => node)]);
  listPairs(pairs, settings);
}

// The tasks of the chosen dot, or else those that are farthest from the diagonal.
function listPairs(pairs, settings) {
  const chosen = pairs.filter(({ place }) => place === settings.get("dot"));
  const moved = pairs.filter(({ x, y }) => Math.abs(x - y) > ROUNDING)
    .sort((a, b) => Math.abs(b.x - b.y) - Math.abs(a.x - a.y));
  const above = moved.filter(({ x, y }) => y > x).length;
  byId("paired-count").textContent = chosen.length ? `${counted(chosen.length, "task")} share this dot:`
    : `Tasks above the diagonal: ${above}. Below: ${moved.length - above}. On it: ${pairs.length - moved.length}.`
      + (moved.length ? " The farthest:" : "");
  const shown = chosen.length ? chosen : moved.slice(0, LISTED_TASKS);
  byId("paired-list").replaceChildren(...shown.map(({ task, address, place }) =>
    element("li", {}, element("a", { href: address() }, task), muted(` ${place}`))));
  byId("paired-farthest").hidden = !chosen.length;
  byId("paired-farthest").href = addressOf("paired", changed(settings, { dot: null }));
  if (chosen.length && document.activeElement === byId("paired")) byId("paired-list").querySelector("a").focus();
}

function farthestFrom(first) {
  const meanOf = ({ fits }) => meanScore(episodes.filter(fits));
  const start = first && meanOf(first);
  // A realization is set against another of its component.
  const kin = data.components.find(({ realizations }) => realizations.some(([label]) => label === first?.key));
  const rivals = sides.slice(1).filter(({ key }) => !kin || kin.realizations.some(([label]) => label === key));
  return least(rivals, (side) => (meanOf(side) === null ? 1 : -Math.abs(meanOf(side) - start)));
}

const sides = pairedSides();
const sideNamed = (key) => sides.find((side) => side.key === key);
const sharesATask = (pair) => [...byTask.values()].some((own) => pair.every((side) => side && own.some(side.fits)));
const firstPair = [
  ["early", "late"], data.papersPair, [leadingComponent?.realizations[0][0], data.leading], [data.base, "rest"],
].map((keys) => keys.map(sideNamed)).find(sharesATask) ?? [sides[0], farthestFrom(sides[0])];
if (sides.length > 1 && (sideNamed("early") || new Set(episodes.map(columnOf)).size > 1)) {
  for (const id of ["paired-x", "paired-y"]) {
    byId(id).append(...sides.map(({ key, name }) => new Option(name, key)));
    byId(id).onchange = () =>
      go("paired", new URLSearchParams({ x: byId("paired-x").value, y: byId("paired-y").value }));
  }
  addView("paired", drawPaired);
} else {
  document.querySelector(".paired").hidden = true;
  byId("paired-missing").hidden = false;
}
