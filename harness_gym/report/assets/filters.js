// Which episodes the settings of an address ask for.
const causeWords = new Map(data.causes);
const FILTERS = {
  run: { fits: (e, run) => e.run === run, words: (run) => `in the run ${run}` },
  of: { fits: (e, task) => e.task === task, words: (task) => `of the task ${task}` },
  under: { fits: (e, name) => has(e, [name]), words: (name) => `under ${titled(name)}` },
  step: { fits: (e, step) => e.step === step, words: (step) => `at step ${step}` },
  ending: { fits: (e, ending) => e.ending === ending, words: (ending) => endingWords.get(ending) ?? ending },
  count: {
    fits: (e, name) => isScored(e) && e.counts.includes(name),
    words: (name) => `with ${countWords.get(name) ?? name}`,
  },
  cause: { fits: (e, cause) => e.cause === cause, words: (cause) => causeWords.get(cause) ?? cause },
  error: { fits: (e, error) => !isScored(e) && e.note === error, words: (error) => `failed with: ${error}` },
  scored: { fits: (e, is) => isScored(e) === (is !== "no"), words: (is) => (is === "no" ? "unscored" : "scored") },
};
const wholeNames = new Set([...byTask.keys(), ...data.runs, ...episodes.map(({ harness }) => harness)]
  .map((name) => name.toLowerCase()));
const plain = (text) => text.toLowerCase().replaceAll("_", " ");

function filtersIn(settings) {
  return [...settings].filter(([name]) => Object.hasOwn(FILTERS, name));
}

// What its row shows, and the names that the records have for it.
function searchable(episode) {
  const { task, harness, run, step, ending, note, counts, cause, score, isAdded } = episode;
  episode.searchable ??= [
    "", task, harness, meaning(harness), run, step, ending, endingWords.get(ending), note, points(score),
    ...counts, ...counts.map((name) => countWords.get(name)), causeWords.get(cause), isAdded ? "added" : "", "",
  ].join(" ").toLowerCase();
  return episode.searchable;
}

// Each word must be there. A score or a name must be whole, so that task-1 does not find task-10.
function matcher(query) {
  const words = (wholeNames.has(query) ? [query] : query.split(/\s+/))
    .map((word) => (wholeNames.has(word) || /^\d+\.\d$/.test(word) ? ` ${word} ` : word));
  return (episode) => words.every((word) => searchable(episode).includes(word));
}

// The numbers of the stored parts that hold `query`, or null if the search is no longer wanted.
async function partsWith(query, some, isWanted) {
  const found = new Set();
  for (const number of [...new Set(some.flatMap(({ parts }) => parts))].sort((a, b) => a - b)) {
    const entries = await readPart(number).catch(() => []);
    if (!isWanted()) return null;
    if (entries.some(({ name, text }) => plain(`${name} ${text}`).includes(query))) found.add(number);
  }
  return found;
}

// Gives each episode `others`, those of its task that it is set against, and its `gap` to them.
function contrasted(some, settings) {
  const [under, against] = [settings.getAll("under"), settings.getAll("against")];
  const run = settings.get("against_run");
  const isOther = (e) => {
    if (run !== null) return e.run === run && has(e, under);
    return against.length ? has(e, against) : !has(e, under);
  };
  return [...grouped(some, ({ task }) => task)].flatMap(([task, own]) => {
    const all = byTask.get(task).filter((e) => isOther(e) && (!e.isAdded || run !== null || against.includes(e.harness)));
    const usual = meanScore(all);
    return own.map((episode) => {
      const others = run === null ? all : underTheSameHarness(episode, all);
      const mean = others === all ? usual : meanScore(others);
      return { episode, others, gap: mean === null || !isScored(episode) ? null : episode.score - mean };
    });
  });
}
