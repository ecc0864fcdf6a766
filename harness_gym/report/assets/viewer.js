// Shows two episodes of one task side by side, and where they part.
const panes = [...document.querySelectorAll(".pane")].map((node, at) => ({
  node,
  side: node.dataset.side,
  tab: byId("viewer-tabs").children[at],
  choice: node.querySelector("select"),
  facts: node.querySelector("p"),
  list: node.querySelector(".entries"),
}));
let transcriptsAskedFor = 0;
let openedFrom = null;

function episodeName({ run, harness, score, step, isAdded }) {
  return [run, harness, points(score), step && `step ${step}`, isAdded && "added"].filter(Boolean).join(" · ");
}

function factsOf({ harness, ending, turns, seed, score, note, grades, draws }) {
  const graded = data.judged.flatMap(([, words], at) => (grades[at] ? `${words} ${grades[at].toFixed(2)}` : []));
  return [
    meaning(harness) && `${harness}: ${meaning(harness)}`, `Ended: ${endingWords.get(ending)}`, `Turns: ${turns}`,
    `Seed: ${seed}`, score !== null && note.replace(/\.$/, ""), graded.length && `Model-judged: ${graded.join(", ")}`,
    draws.length && `Drawn: ${draws.join("; ")}`,
  ].filter(Boolean).map((fact) => `${fact}.`).join(" ");
}

// Harnesses rename tools and add turns, so two episodes are compared by their canonical calls.
function parting(transcripts) {
  const calls = transcripts.map((entries) => entries.flatMap((entry) =>
    entry.actions.map((action) => ({ action, entry }))));
  let same = 0;
  while (calls[0][same] && calls[0][same].action === calls[1][same]?.action) same += 1;
  const lastReplies = transcripts.map((entries) => entries.findLast(({ role }) => role === "assistant" || role === "failure"));
  const hasFailed = lastReplies.map((entry) => entry?.role === "failure");
  const agreed = same ? `They make the same ${same === 1 ? "call" : `${same} calls`}` : "";
  if (!calls[0][same] && !calls[1][same] && hasFailed[0] === hasFailed[1]) {
    const start = agreed || "Neither makes a call";
    if (hasFailed[0]) return { words: `${start}, and both fail with no score.`, places: [] };
    return lastReplies[0]?.text === lastReplies[1]?.text
      ? { words: `${start}, and their last replies are the same.`, places: [] }
      : { words: `${start}, and their last replies differ.`, places: lastReplies };
  }
  const troubleOf = (own) => own[same]?.entry.tags.filter((tag) => TROUBLE_TAGS.includes(tag)) ?? [];
  const next = calls.map((own, at) => {
    if (!own[same] && hasFailed[at]) return "fails with no score";
    if (!own[same]) return same ? "makes no more calls" : "makes no call";
    const [{ role, name }, trouble] = [own[same].entry, troubleOf(own)];
    return `${role === "call" ? `calls ${name}` : "writes a call"}${trouble.length ? ` (${trouble.join(", ")})` : ""}`;
  });
  const toolOf = (own) => own[same]?.action.split(" ")[0];
  const isOneTool = toolOf(calls[0]) && toolOf(calls[0]) === toolOf(calls[1]) && !calls.flatMap(troubleOf).length;
  const how = isOneTool ? " with other arguments" : "";
  return {
    words: `${agreed ? `${agreed}, and then part` : "They part at the start"}: `
      + `the first ${next[0]}, and the second ${next[1]}${how}.`,
    places: calls.map((own, at) => own[same]?.entry ?? lastReplies[at] ?? transcripts[at].at(-1)),
  };
}

function markChangedPrompts(transcripts) {
  transcripts.forEach((entries, at) => {
    for (const entry of entries.filter(({ role }) => role === "tools" || role === "system")) {
      // An episode that failed before its first reply has no prompt on record.
      const others = transcripts[1 - at].filter(({ role }) => role === entry.role);
      const isUnknown = !others.length && transcripts[1 - at].at(-1)?.role === "failure";
      if (!isUnknown && !others.some(({ text }) => text === entry.text)) entry.tags.push("differs");
    }
  });
}

function scrollToParting({ list }) {
  const mark = list.querySelector(".parting");
  list.scrollTop = mark ? mark.offsetTop - list.offsetTop - list.clientHeight / 3 : 0;
}

// A narrow window has room for one pane.
function bringForward(chosen) {
  for (const pane of panes) {
    pane.tab.ariaPressed = pane === chosen;
    pane.node.classList.toggle("behind", pane !== chosen);
  }
}

async function showTranscripts(settings) {
  const asked = (transcriptsAskedFor += 1);
  if (!settings.has("left")) {
    byId("viewer").close();
    // On going back to an address, a browser moves the focus to its section.
    openedFrom?.focus({ preventScroll: true });
    openedFrom = null;
    return;
  }
  openedFrom ??= document.activeElement;
  const siblings = byTask.get(settings.get("task") ?? "") ?? [];
  const shown = panes.map(({ side }) => siblings.find(({ key }) => key === settings.get(side))).filter(Boolean);
  const isPair = shown.length === 2;
  byId("viewer-title").textContent = settings.get("task");
  byId("viewer-difference").textContent = isPair ? differenceInWords(...shown) : "";
  byId("viewer-parting").textContent = shown.length ? "" : "This report does not have that transcript.";
  byId("viewer-tabs").hidden = !isPair;
  panes.forEach(({ node, tab, choice, facts, list }, at) => {
    node.hidden = !shown[at];
    if (!shown[at]) return;
    tab.textContent = episodeName(shown[at]);
    choice.replaceChildren(...siblings.map((each) =>
      new Option(episodeName(each), each.key, false, each === shown[at])));
    facts.textContent = factsOf(shown[at]);
    list.replaceChildren("Loading…");
  });
  if (!byId("viewer").open || !isPair) bringForward(panes[0]);
  if (!byId("viewer").open) byId("viewer").showModal();

  const transcripts = await Promise.all(shown.map(readTranscript)).catch((error) => {
    const said = `This transcript could not be read; the file may be cut short. ${error}`;
    for (const { list } of panes) list.replaceChildren(said);
  });
  if (!transcripts || asked !== transcriptsAskedFor) return;
  const { words, places } = isPair ? parting(transcripts) : { places: [] };
  if (isPair) {
    markChangedPrompts(transcripts);
    byId("viewer-parting").textContent = words;
  }
  transcripts.forEach((entries, at) => {
    const nodes = entries.flatMap((entry) => (entry === places[at]
      ? [element("p", { className: "parting" }, "They part here"), entryNode(entry)] : entryNode(entry)));
    panes[at].list.replaceChildren(...(nodes.length ? nodes : ["Nothing was said in this episode."]));
    scrollToParting(panes[at]);
  });
}

// Closing undoes the step that opened them, or else Back would open them again.
function leaveTranscripts() {
  const { view, settings } = here();
  if (byId("viewer").open || !settings.has("left")) return;
  if (history.state?.followsOurs) history.back();
  else go(view, settingsOf(view), { replaces: true });
}

for (const pane of panes) {
  pane.choice.onchange = () =>
    go(here().view, changed(here().settings, { [pane.side]: pane.choice.value }), { replaces: true });
  pane.tab.onclick = () => {
    bringForward(pane);
    scrollToParting(pane);
  };
}
byId("viewer-close").onclick = () => byId("viewer").close();
byId("viewer").onclose = leaveTranscripts;
