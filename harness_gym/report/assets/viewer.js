// Shows two episodes of one task side by side.
const FOLDED_ROLES = ["tools", "system", "reasoning"];
const TROUBLE_TAGS = [
  "failed", "format error", "unknown tool", "bad arguments", "distractor", "not run", "reminded",
  "workflow violation",
];
const isLoaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

async function readPart(number) {
  await isLoaded;
  const block = byId(`block-${Math.floor(number / data.partsPerBlock)}`);
  const encoded = block.textContent.split(" ")[number % data.partsPerBlock];
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// Code inside JSON is hard to read, so each argument gets lines of its own.
function readableArguments(text) {
  try {
    const parsed = JSON.parse(text);
    if (Object.getPrototypeOf(parsed) !== Object.prototype) return text;
    const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return Object.entries(parsed).map(([key, value]) => `${key}: ${shown(value)}`).join("\n") || text;
  } catch {
    return text;
  }
}

function entryNode([role, text, name, tags]) {
  const badges = tags.map((tag) =>
    element("span", { className: TROUBLE_TAGS.includes(tag) ? "tag trouble" : "tag" }, tag));
  const node = element(
    "details",
    { className: "entry", open: !FOLDED_ROLES.includes(role) },
    element("summary", {}, `${role} `, element("b", {}, name), ...badges),
    element("pre", {}, role === "call" ? readableArguments(text) : text),
  );
  node.dataset.role = role;
  return node;
}

function pane(first) {
  const siblings = [...byTask.get(first.task)].sort((a, b) => a.harness.localeCompare(b.harness));
  const choice = element("select", { ariaLabel: "Episode" }, ...siblings.map((episode) =>
    new Option(
      `${episode.harness} · ${points(episode.score)} · ${episode.step ? `step ${episode.step}` : `#${episode.number}`}`,
      episode.number,
    )));
  const facts = element("p", { className: "muted" });
  const entries = element("div", { className: "entries" });
  choice.value = first.number;
  choice.onchange = async () => {
    const episode = episodes[choice.value];
    const ending = `Ended: ${episode.ending}. Turns: ${episode.turns}. Seed: ${episode.seed}.`;
    facts.textContent = `${episode.step && `Step ${episode.step}. `}${ending} ${episode.note}`;
    entries.replaceChildren("Loading…");
    const nodes = await Promise.all(episode.parts.map(readPart)).then(
      (parts) => parts.flat().map(entryNode),
      (error) => [`This transcript could not be read; the file may be cut short. ${error}`],
    );
    if (episodes[choice.value] !== episode) return;
    entries.replaceChildren(...(nodes.length ? nodes : ["Nothing was said in this episode."]));
  };
  choice.onchange();
  return element("div", { className: "pane" }, choice, facts, entries);
}

// Without `other`, the episode is set beside the one of its task that scored most differently.
function openViewer(episode, other) {
  other ??= least(
    byTask.get(episode.task).filter((each) => each.harness !== episode.harness),
    (each) => (each.score === null ? 1 : -Math.abs(each.score - episode.score)),
  );
  byId("viewer-title").textContent = episode.task;
  byId("viewer-panes").replaceChildren(...[episode, other].filter(Boolean).map(pane));
  byId("viewer").showModal();
}

byId("viewer-close").onclick = () => byId("viewer").close();
