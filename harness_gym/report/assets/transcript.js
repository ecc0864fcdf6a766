// Reads one transcript from the page's store, and lays it out.
const FOLDED_ROLES = ["tools", "system", "reasoning"];
const PROSE_ROLES = ["system", "user", "assistant", "reasoning", "notice", "tools"];
const ROLE_WORDS = new Map([
  ["tool", "result"], ["assistant", "reply"], ["system", "system prompt"], ["failure", "failed here, with no score"],
]);
const TROUBLE_TAGS = [
  "failed", "format error", "unknown tool", "bad arguments", "distractor", "not run", "reminded",
  "workflow violation", "cut off", "name from training",
];
const LONG = { characters: 1200, lines: 16 };
const isLoaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
let lastBlock = {};

async function readPart(number) {
  await isLoaded;
  const id = `block-${Math.floor(number / data.partsPerBlock)}`;
  if (lastBlock.id !== id) lastBlock = { id, parts: byId(id).textContent.split(" ") };
  const encoded = atob(lastBlock.parts[number % data.partsPerBlock]);
  const bytes = new Uint8Array(encoded.length);
  for (let at = 0; at < bytes.length; at += 1) bytes[at] = encoded.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const entries = await new Response(stream).json();
  return entries.map(([role, text, name, tags, actions, aside]) => ({ role, text, name, tags, actions, aside }));
}

async function readTranscript(episode) {
  const entries = (await Promise.all(episode.parts.map(readPart))).flat().flatMap(withThoughtsApart);
  const failure = { role: "failure", text: episode.note, name: "", tags: [], actions: [] };
  return isScored(episode) ? entries : [...entries, failure];
}

// Some templates open the thought in the prompt, and a reply that was cut off never closes it.
function withThoughtsApart(entry) {
  const text = entry.text.trimStart();
  const found = entry.role === "assistant"
    && (/^(?:<think>)?(.*?)<\/think>(.*)$/s.exec(text) ?? /^<think>(.*)()$/s.exec(text));
  if (!found) return [entry];
  const thought = { ...entry, role: "reasoning", text: found[1].trim(), name: "", tags: [], actions: [] };
  return [...(thought.text ? [thought] : []), { ...entry, text: found[2].trim() }];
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

// Every character stays as it was written. Fenced code only gets another font.
function bodyOf({ role, text }) {
  if (!PROSE_ROLES.includes(role)) {
    return element("div", { className: "body code" }, role === "call" ? readableArguments(text) : text);
  }
  const pieces = text.split(/(^```.*?^```$)/ms);
  return element("div", { className: "body" }, ...pieces.map((piece, at) =>
    (at % 2 ? element("span", { className: "code" }, piece) : piece)));
}

function entryNode(entry) {
  const { role, text, name, tags, aside } = entry;
  const isFolded = FOLDED_ROLES.includes(role);
  const badges = tags.map((tag) =>
    element("span", { className: TROUBLE_TAGS.includes(tag) ? "tag trouble" : "tag" }, tag));
  const summary = element("summary", {}, `${ROLE_WORDS.get(role) ?? role} `, element("b", {}, name), ...badges);
  if (role === "reasoning") summary.append(` ${counted(text.split(/\s+/).length, "word")}`);
  if (aside) summary.append(element("span", { className: "conversation" }, aside));
  if (isFolded) summary.append(element("span", { className: "opening" }, text.slice(0, 200)));
  const body = bodyOf(entry);
  const node = element("details", { className: aside ? "entry aside" : "entry", open: !isFolded }, summary, body);
  node.dataset.role = role;
  if (!isFolded && (text.length > LONG.characters || body.textContent.split("\n").length > LONG.lines)) {
    const all = `Show all ${counted(text.length, "character")}`;
    const onclick = ({ target }) => {
      target.textContent = body.classList.toggle("shortened") ? all : "Show less";
      node.scrollIntoView({ block: "nearest" });
    };
    body.classList.add("shortened");
    node.append(element("button", { className: "link", onclick }, all));
  }
  return node;
}
