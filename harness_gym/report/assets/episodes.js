// The list of episodes, which findings and endings narrow down.
const PAGE_ROWS = 15;
const everything = { caption: "", items: episodes.map((episode) => ({ episode })) };
let selection = everything;
let rowsShown = PAGE_ROWS;
// Only a training run's episodes have steps. The latest comes first.
const steps = [...new Set(episodes.map((episode) => episode.step))].filter(Boolean)
  .sort((a, b) => b.localeCompare(a, "en", { numeric: true }));

function drawEpisodes() {
  const query = byId("episode-search").value.trim().toLowerCase();
  const items = selection.items.filter(({ episode }) =>
    `${episode.task} ${episode.harness}`.toLowerCase().includes(query));
  const cell = (tag, value, isText) => element(tag, { className: isText ? "text" : "" }, value);
  const headings = ["Task", "Harness", "Ended", "Turns", "Score"];
  if (steps.length) headings.push("Step");
  if (selection.against) headings.push(`Same task under ${selection.against}`);
  const rows = items.slice(0, rowsShown).map(({ episode, others, usual }) => {
    const task = element("button", { className: "link" }, episode.task);
    const values = [task, episode.harness, episode.ending, episode.turns, points(episode.score)];
    if (steps.length) values.push(episode.step);
    if (selection.against) values.push(usual === null ? "–" : points(usual));
    const onclick = () => openViewer(episode, others && counterpart(episode, others));
    return element("tr", { onclick }, ...values.map((value, at) => cell("td", value, at < 3)));
  });
  byId("episode-table").replaceChildren(
    element("thead", {}, element("tr", {}, ...headings.map((name, at) => cell("th", name, at < 3)))),
    element("tbody", {}, ...rows),
  );
  const count = `${items.length.toLocaleString("en")} episode${items.length === 1 ? "" : "s"}`;
  byId("episode-count").textContent = `${count} ${selection.caption}`;
  byId("episode-more").hidden = items.length <= rowsShown;
  byId("episode-clear").hidden = selection === everything;
}

function select(chosen) {
  selection = chosen;
  rowsShown = PAGE_ROWS;
  byId("episode-search").value = "";
  if (steps.length) byId("episode-step").value = chosen.step ?? "";
  drawEpisodes();
  byId("episodes").scrollIntoView();
}

function contrast(where, against, sign) {
  const items = [];
  for (const own of byTask.values()) {
    const inDesign = own.filter((episode) => !episode.isReference);
    const others = inDesign.filter((episode) => has(episode, against));
    const usual = meanScore(others);
    for (const episode of inDesign.filter((each) => has(each, where))) {
      const isKnown = usual !== null && episode.score !== null;
      const strength = isKnown ? sign * (episode.score - usual) : -Number.MAX_VALUE;
      items.push({ episode, others, usual, strength });
    }
  }
  items.sort((a, b) => b.strength - a.strength);
  const caption = `under ${where.join(" with ")}, the largest ${sign < 0 ? "loss" : "gain"} first`;
  return { caption, items, against: against.join(" with ") };
}

for (const button of document.querySelectorAll("[data-where]")) {
  const { where, against, sign } = button.dataset;
  button.onclick = () => select(contrast(where.split(" "), against.split(" "), Number(sign)));
}
for (const button of document.querySelectorAll("[data-ending]")) {
  const { ending } = button.dataset;
  button.onclick = () => select({
    caption: `that ended with ${ending}`,
    items: designed.filter((episode) => episode.ending === ending).map((episode) => ({ episode })),
  });
}
if (steps.length) {
  const options = [new Option("Every step", ""), ...steps.map((step) => new Option(`Step ${step}`, step))];
  const onchange = ({ target: { value: step } }) => select(step ? {
    step,
    caption: `at step ${step}`,
    items: everything.items.filter(({ episode }) => episode.step === step),
  } : everything);
  byId("episode-search").after(element("select", { id: "episode-step", ariaLabel: "Step", onchange }, ...options));
}
byId("episode-clear").onclick = () => select(everything);
byId("episode-search").oninput = drawEpisodes;
byId("episode-more").onclick = () => {
  rowsShown += 100;
  drawEpisodes();
};
drawEpisodes();
