// The episodes, and the few helpers that every view shares. Text only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const labelsOf = new Map(Object.entries(data.labels));
const titleOf = new Map(data.components.flatMap(({ realizations }) => realizations));
const endingWords = new Map(data.endings);
const countWords = new Map(data.counts);
const episodes = data.episodes.map(([texts, score, turns, seed, isAdded, parts, counts, draws, grades]) => {
  const read = (numbers) => numbers.map((number) => data.strings[number]);
  const [task, harness, ending, note, step, cause, run] = read(texts);
  return {
    task, harness, ending, note, step, cause, run, score, turns, seed, isAdded, parts, grades,
    counts: read(counts),
    draws: read(draws),
    labels: labelsOf.get(harness) ?? [],
  };
});
const byName = new Intl.Collator("en", { numeric: true }).compare;
const byTask = grouped(episodes, (episode) => episode.task);
const lowest = episodes.reduce((low, episode) => Math.min(low, episode.score), 0);
const highest = episodes.reduce((high, episode) => Math.max(high, episode.score), 1);

// A key names an episode within its task, and still does once the run has more episodes.
for (const own of byTask.values()) {
  const keyOf = (e) => [e.run, e.harness, e.seed, e.step, e.isAdded && "added"].filter(Boolean).join(".");
  for (const [key, alike] of grouped(own, keyOf)) {
    alike.forEach((episode, at) => { episode.key = at ? `${key}.${at + 1}` : key; });
  }
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function stepOf(episode) {
  return parseInt(episode.step, 10);
}

function isScored(episode) {
  return episode.score !== null;
}

function meanScore(some) {
  const scored = some.filter(isScored);
  if (!scored.length) return null;
  return scored.reduce((sum, episode) => sum + episode.score, 0) / scored.length;
}

function points(score) {
  return score === null ? "unscored" : (100 * score).toFixed(1);
}

function share(score) {
  return (score - lowest) / (highest - lowest);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// Each of `names` is a harness, a realization or a drawn option.
function has(episode, names) {
  return names.every((name) =>
    name === episode.harness || episode.labels.includes(name) || episode.draws.includes(name));
}

// A realization's title, or how a harness differs from the base.
function meaning(name) {
  if (!labelsOf.has(name)) return titleOf.get(name) ?? "";
  const changed = labelsOf.get(name).filter((label, at) => label !== data.components[at].realizations[0][0]);
  return changed.map((label) => titleOf.get(label) || label).join("; ") || "the base harness";
}

function titled(name) {
  return meaning(name) ? `${name} (${meaning(name)})` : name;
}

function least(items, costOf) {
  let [best, bestCost] = [items[0], Infinity];
  for (const item of items) {
    const cost = costOf(item);
    if (cost < bestCost) [best, bestCost] = [item, cost];
  }
  return best;
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}

function muted(text) {
  return element("span", { className: "muted" }, text);
}
