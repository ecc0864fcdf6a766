// The episodes, and the few helpers that every view shares. Text only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const labelsOf = new Map(Object.entries(data.labels));
const episodes = data.episodes.map(
  ([task, harness, ending, note, score, turns, seed, isReference, parts, step], number) => ({
    number, score, turns, seed, isReference, parts,
    task: data.strings[task],
    harness: data.strings[harness],
    ending: data.strings[ending],
    note: data.strings[note],
    step: data.strings[step],
    labels: labelsOf.get(data.strings[harness]) ?? [],
  }),
);
const designed = episodes.filter((episode) => !episode.isReference);
const byTask = grouped(episodes, (episode) => episode.task);
const lowest = episodes.reduce((low, episode) => Math.min(low, episode.score), 0);
const highest = episodes.reduce((high, episode) => Math.max(high, episode.score), 1);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function meanScore(some) {
  const scored = some.filter((episode) => episode.score !== null);
  if (!scored.length) return null;
  return scored.reduce((sum, episode) => sum + episode.score, 0) / scored.length;
}

function points(score) {
  return score === null ? "unscored" : (100 * score).toFixed(1);
}

function share(score) {
  return (score - lowest) / (highest - lowest);
}

function has(episode, labels) {
  return labels.every((label) => label === episode.harness || episode.labels.includes(label));
}

function least(items, costOf) {
  return items.reduce((best, item) => (costOf(item) < costOf(best) ? item : best), items[0]);
}

// The scored candidate whose harness differs least, so that the contrast is easy to read.
function counterpart(episode, candidates) {
  return least(candidates, (other) => {
    const distance = other.labels.filter((label) => !episode.labels.includes(label)).length;
    return distance + (other.score === null ? 1000 : 0);
  });
}

// The episode whose score is nearest to the mean of them all.
function typical(some) {
  const mean = meanScore(some);
  return least(some, (e) => (e.score === null ? Infinity : Math.abs(e.score - mean)));
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}
