/* exported makeContext, settleCall */

/** The calls that the parent has, by id. @type {Map<number, (value: any) => void>} */
const openCalls = new Map();
/** The calls that wait for room. @type {{body: string, resolve: (value: any) => void}[]} */
const queuedCalls = [];
let lastCall = 0;

/** @param {unknown} reason */
function unavailable(reason) {
  return { status: "unavailable", reason: reason instanceof Error ? reason.message : String(reason) };
}

function sendCalls() {
  while (openCalls.size < contract.maxOpenCalls) {
    const next = queuedCalls.shift();
    if (!next) return;
    try {
      host("C", next.body, ++lastCall);
      openCalls.set(lastCall, next.resolve);
    } catch (error) {
      next.resolve(unavailable(error));
    }
  }
}

/** @param {string} capability @param {unknown} args @returns {Promise<any>} */
function call(capability, args = {}) {
  const body = `${capability} ${JSON.stringify(args)}`;
  return new Promise((resolve) => {
    queuedCalls.push({ body, resolve });
    sendCalls();
  });
}

/** @param {number} id @param {string} json */
function settleCall(id, json) {
  openCalls.get(id)?.(JSON.parse(json));
  openCalls.delete(id);
  sendCalls();
}

/**
 * Makes a capability resolve, whatever it is passed.
 * @param {(...args: any[]) => unknown} capability
 */
function neverRejecting(capability) {
  return async (/** @type {unknown[]} */ ...args) => {
    try {
      return await capability(...args);
    } catch (error) {
      return unavailable(error);
    }
  };
}

/** @param {string} id @param {string} path @param {{method?: string, headers?: object, body?: unknown}} options */
async function fetchFrom(id, path, { method = "GET", headers = {}, body, ...rest } = {}) {
  const [extra] = Object.keys(rest);
  if (extra) throw new TypeError(`fetch takes method, headers and body, and not ${extra}`);
  const reply = await call("connection.fetch", { id, path, method, headers, body: toBase64(body ?? "") });
  if (typeof reply.status !== "number") return reply;
  const bytes = async () => Uint8Array.fromBase64(reply.body ?? "");
  const text = async () => {
    if (reply.notText) throw new TypeError(reply.notText);
    return reply.text ?? new TextDecoder().decode(await bytes());
  };
  const json = async () => JSON.parse(await text());
  return { status: reply.status, ok: reply.status >= 200 && reply.status < 300, headers: reply.headers ?? {}, bytes, text, json };
}

/**
 * The capabilities whose arguments or results are not plain JSON. The check of
 * a connection here is a courtesy: the parent enforces every grant.
 * @param {Request} request
 * @returns {Record<string, (arg: any) => unknown>}
 */
function adapters({ packageId, grants }) {
  return {
    "capabilities.list": () => ({ status: "available", value: [...grants] }),
    async "model.invoke"(args) {
      const reply = await call("model.invoke", args);
      if (reply.status !== "streaming") return reply;
      const events = async function* () {
        yield* reply.events ?? [];
      };
      return { ...reply, events: events() };
    },
    async "workspace.read"(path) {
      const reply = await call("workspace.read", { path });
      if (reply.value?.status === "ok") reply.value.bytes = Uint8Array.fromBase64(reply.value.bytes ?? "");
      return reply;
    },
    "workspace.stat": (path) => call("workspace.stat", { path }),
    "workspace.write": (args) => call("workspace.write", { ...args, bytes: toBase64(args?.bytes) }),
    connection(id) {
      if (!grants.includes(`connection:${id}`)) {
        return unavailable(`package ${packageId} is not granted "connection:${id}": add it to packages.${packageId}.grants in agent.yaml`);
      }
      return { status: "available", fetch: neverRejecting((path, options) => fetchFrom(id, path, options)) };
    },
  };
}

/** @param {Request} request */
function makeContext(request) {
  /** @type {Record<string, unknown>} */
  const values = { ...request.envelope, packageId: request.packageId, bindings: Object.freeze(request.grants.toSorted()) };
  const adapted = adapters(request);
  /** @type {Record<string, any>} */
  const ctx = {};
  for (const [path, isFunction] of contract.members) {
    const member = isFunction ? neverRejecting(adapted[path] ?? ((args) => call(path, args))) : (values[path] ?? null);
    const [key, method] = path.split(".");
    if (method) (ctx[key] ??= {})[method] = member;
    else ctx[key] = member;
  }
  return Object.freeze(ctx);
}
