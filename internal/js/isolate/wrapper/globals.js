/* exported nextTimer, fireTimer */

let linesLogged = 0;

/** @param {unknown} value */
function show(value) {
  try {
    if (value instanceof Error || typeof value !== "object") return String(value);
    return JSON.stringify(value);
  } catch {
    return "[a value with no JSON]";
  }
}

/** @param {number} level a slog.Level plus 4 */
function logAt(level) {
  return (/** @type {unknown[]} */ ...values) => {
    if (linesLogged < contract.maxLogLines) host("L", values.map(show).join(" ").slice(0, contract.maxLogChars), level);
    if (linesLogged === contract.maxLogLines) host("L", `lines after the first ${linesLogged} are dropped`, 8);
    linesLogged++;
  };
}

/** @type {Map<number, {due: number, every: number | null, run: () => unknown}>} */
const timers = new Map();
let lastTimer = 0;

/** @param {boolean} repeats */
function timerSetter(repeats) {
  return (/** @type {unknown} */ callback, delay = 0, /** @type {unknown[]} */ ...args) => {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function");
    if (timers.size >= contract.maxTimers) throw new RangeError(`at most ${contract.maxTimers} timers may be pending`);
    const ms = Math.min(Math.max(Number(delay) || 0, 0), 2 ** 30);
    timers.set(++lastTimer, { due: Date.now() + ms, every: repeats ? ms : null, run: () => callback(...args) });
    return lastTimer;
  };
}

/** @param {number} id */
function clearTimer(id) {
  timers.delete(id);
}

function nextTimer() {
  let first;
  for (const [id, timer] of timers) {
    if (!first || timer.due < first.timer.due) first = { id, timer };
  }
  return first;
}

async function fireTimer() {
  const next = nextTimer();
  if (!next) return;
  if (next.timer.every === null) timers.delete(next.id);
  else next.timer.due = Date.now() + next.timer.every;
  await next.timer.run();
}

Object.assign(globalThis, {
  console: { debug: logAt(0), log: logAt(4), info: logAt(4), warn: logAt(8), error: logAt(12) },
  setTimeout: timerSetter(false),
  setInterval: timerSetter(true),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  queueMicrotask: (/** @type {() => unknown} */ callback) => void Promise.resolve().then(callback).catch(threw),
  TextEncoder,
  TextDecoder,
});
