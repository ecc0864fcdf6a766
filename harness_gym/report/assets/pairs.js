// Chooses which two episodes to set side by side, and says what they differ in.
const ROUNDING = 1e-9;
const NAMED_DRAWS = 4;

function distance(one, other) {
  const components = one.labels.filter((label, at) => label !== other.labels[at]).length;
  return components + (one.harness !== other.harness)
    + 0.5 * (one.step !== other.step) + 0.25 * (one.seed !== other.seed);
}

// Of the pairs whose scores differ at least as much as the two sides do, and in the same
// direction, the one whose harnesses differ least. `lean` gives a direction if the sides are level.
function tellingPair(lefts, rights, lean = 0) {
  const [left, right] = [lefts, rights].map((own) => (own.some(isScored) ? own.filter(isScored) : own));
  const gap = meanScore(left) - meanScore(right);
  const direction = Math.abs(gap) > ROUNDING ? Math.sign(gap) : lean;
  const costOf = (one, other) => {
    const shown = direction * (one.score - other.score);
    if (!direction) return distance(one, other) + 100 * Math.abs(share(one.score) - share(other.score));
    const hides = shown < Math.max(Math.abs(gap) - ROUNDING, ROUNDING);
    return 1000 * hides + distance(one, other) - shown / (highest - lowest) / 10;
  };
  const pairs = left.map((one) => [one, least(right, (other) => costOf(one, other))]);
  return right.length ? least(pairs, (pair) => costOf(...pair)) : [left[0]];
}

// The episode of its task that scored most differently, under the nearest harness.
function counterpart(episode) {
  let others = byTask.get(episode.task).filter((other) => other !== episode);
  if (episode.run) others = underTheSameHarness(episode, others.filter(({ run }) => run !== episode.run));
  return least(others, (other) => {
    const gap = isScored(episode) ? Math.abs(share(other.score) - share(episode.score)) : 0;
    return (isScored(other) ? -1e4 * gap : 1000) + distance(episode, other);
  });
}

function underTheSameHarness(episode, others) {
  const same = others.filter(({ harness }) => harness === episode.harness);
  return same.length ? same : others;
}

// The episode whose score is nearest to the mean of them all.
function typical(some) {
  const mean = meanScore(some);
  return least(some, (episode) => (isScored(episode) ? Math.abs(episode.score - mean) : Infinity));
}

function drawsThatDiffer(left, right) {
  const settings = left.draws.filter((draw) => !right.draws.includes(draw)).map((draw) => draw.split(": ")[0]);
  if (!settings.length) return "";
  return `, and so in ${settings.length > NAMED_DRAWS ? counted(settings.length, "drawn option") : settings.join(", ")}`;
}

function differenceInWords(left, right) {
  const said = [];
  if (left.run !== right.run) said.push(`the run, ${left.run} against ${right.run}`);
  data.components.forEach(({ title }, at) => {
    const [one, other] = [left.labels[at], right.labels[at]];
    if (one !== other) said.push(`the ${title}, ${titled(one)} against ${titled(other)}`);
  });
  if (!data.components.length && left.harness !== right.harness) {
    said.push(`the harness, ${left.harness} against ${right.harness}`);
  }
  if (left.step !== right.step) said.push(`the step of training, ${left.step} against ${right.step}`);
  if (left.seed !== right.seed) said.push(`the seed${drawsThatDiffer(left, right)}`);
  return said.length ? `They differ in ${said.join("; in ")}.` : "They have the same harness and seed.";
}
