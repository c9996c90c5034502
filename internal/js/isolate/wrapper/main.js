/* exported dispatch */

const IDS = ["botId", "sessionId", "runId", "turnId", "generationId"];
const ENVELOPES = {
  health: ["schemaVersion"],
  tool: ["schemaVersion", "tool", "input", "deadlineMs", ...IDS],
  hook: ["schemaVersion", "event", "payload", "deadlineMs", ...IDS],
};

/** @type {Request} */
let request;
/** Whether the tool's own code has been entered. */
let executing = false;
/** The first way that the invocation ended. @type {{kind: "D" | "T" | "B", body: string} | undefined} */
let outcome;

/** @param {unknown} value @returns {value is Record<string, any>} */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {unknown} condition @param {string} problem @returns {asserts condition} */
function demand(condition, problem) {
  if (!condition) throw problem;
}

function checkEnvelope() {
  const { mode, envelope } = request;
  const keys = ENVELOPES[mode];
  for (const key of Object.keys(envelope)) demand(keys.includes(key), `the invocation has an unknown key, ${key}`);
  for (const key of keys) demand(key in envelope, `the invocation has no ${key}`);
  demand(envelope.schemaVersion === 1, "the invocation's schemaVersion must be 1");
  if (mode === "health") return;
  for (const key of [...IDS, mode === "tool" ? "tool" : "event"]) {
    demand(typeof envelope[key] === "string" && envelope[key], `the invocation's ${key} must be a string, and not empty`);
  }
  demand(Number.isInteger(envelope.deadlineMs) && envelope.deadlineMs > 0, "the invocation's deadlineMs must be above 0");
  demand(mode === "tool" || isObject(envelope.payload), "the invocation's payload must be an object");
}

async function load() {
  const module = await import(request.file);
  const { tools = [], hooks = {}, execute } = module;
  const hint = "default" in module ? ': export them by name, as in "export const tools", and not as the default' : "";
  demand("tools" in module || "hooks" in module, `it exports neither tools nor hooks${hint}`);
  demand(Array.isArray(tools), "tools must be an array");
  demand(tools.length === 0 || typeof execute === "function", "it exports tools, and so needs a function named execute");
  demand(isObject(hooks) && [Object.prototype, null].includes(Object.getPrototypeOf(hooks)), "hooks must be a plain object");
  for (const event of Object.keys(hooks)) demand(typeof hooks[event] === "function", `the hook ${event} must be a function`);
  return { tools, hooks, execute };
}

/** @param {unknown} value */
function toJSON(value) {
  const json = JSON.stringify(value);
  demand(json !== undefined, `it returned a ${typeof value}, which has no JSON`);
  return json;
}

/** @param {string} content @param {boolean} isError */
function toolResult(content, isError) {
  // The parent refuses a long result. This is just enough for it to tell.
  return toJSON({ schemaVersion: 1, content: content.slice(0, 2 * contract.maxResultChars + 1), isError });
}

/** Runs the request, and returns its result's envelope. */
async function run() {
  checkEnvelope();
  const { mode, packageId, envelope } = request;
  const { tools, hooks, execute } = await load();
  if (mode === "health") {
    return toJSON({ schemaVersion: 1, ok: true, packageId, contractVersion: contract.version, tools, hooks: Object.keys(hooks).sort() });
  }
  if (mode === "tool") {
    demand(tools.some((tool) => tool?.name === envelope.tool), `it has no tool ${envelope.tool}`);
    executing = true;
    const value = await execute(envelope.tool, envelope.input, makeContext(request));
    return toolResult(typeof value === "string" ? value : toJSON(value ?? null), false);
  }
  demand(Object.hasOwn(hooks, envelope.event), `it has no hook ${envelope.event}`);
  const value = await hooks[envelope.event](envelope.payload, makeContext(request));
  if (value === undefined) return '{"schemaVersion":1,"status":"unchanged"}';
  return `{"schemaVersion":1,"status":"replaced","replacement":${toJSON(value)}}`;
}

/**
 * Puts the innermost place in the package's file before an error's text.
 * @param {unknown} error
 */
function describe(error) {
  const stack = error instanceof Error ? String(error.stack) : "";
  const place = stack.split(request.file)[1]?.match(/^(:\d+)+/);
  return (place ? `${request.file}${place[0]}: ` : "") + show(error).slice(0, contract.maxLogChars);
}

/** @param {unknown} error */
function threw(error) {
  if (outcome) return;
  host("relieve");
  // QuickJS throws null when it has no room to make an error.
  if (error === null) outcome = { kind: "B", body: "stopped: out of memory, or it threw null" };
  else if (error instanceof InternalError) outcome = { kind: "B", body: describe(error) };
  else if (executing) outcome = { kind: "D", body: toolResult(describe(error), true) };
  else outcome = { kind: "T", body: describe(error) };
}

/**
 * Sends the outcome once no call is open, so that none is cut short.
 * @returns {number} the milliseconds until a timer is due, or -1
 */
function idle() {
  const next = outcome ? undefined : nextTimer();
  if (next) return Math.max(0, Math.ceil(next.timer.due - Date.now())) | 0;
  if (openCalls.size > 0) return -1;
  if (outcome) host(outcome.kind, outcome.body);
  else host("T", "stopped: it waits for a promise that nothing can settle");
  return -1;
}

/**
 * The event loop's way in. The kinds are those of frame.go.
 * @param {string} kind @param {number} id @param {string} body
 */
function dispatch(kind, id, body) {
  if (kind === "W") return idle();
  if (kind === "R") settleCall(id, body);
  if (kind === "M") fireTimer().catch(threw);
  if (kind === "I") {
    request = JSON.parse(body);
    run().then((body) => void (outcome ??= { kind: "D", body }), threw);
  }
  return -1;
}
