// Chats with Tarry through the class that useChat wraps. TestTheAISDKChats runs
// this, and has the agents.
const assert = require("node:assert/strict");
const { test } = require("node:test");
const ai = require("ai");

const { TARRY_URL, IMPATIENT_URL, GO_ON_URL } = process.env;
const goOn = () => fetch(GO_ON_URL);

// Chat keeps its state as a framework would, and lets a test wait on it.
class Chat extends ai.AbstractChat {
  constructor(agent, { messages = [], url = TARRY_URL, ...options } = {}) {
    const watchers = new Set();
    const changed = () => setImmediate(() => watchers.forEach((check) => check()));
    const state = {
      status: "ready",
      messages,
      snapshot: structuredClone,
      pushMessage(m) {
        this.messages = [...this.messages, structuredClone(m)];
      },
      popMessage() {
        this.messages = this.messages.slice(0, -1);
      },
      replaceMessage(i, m) {
        this.messages = this.messages.with(i, structuredClone(m));
      },
    };
    const network = { requests: 0 };
    super({
      state: new Proxy(state, { set: (...args) => (changed(), Reflect.set(...args)) }),
      transport: new ai.DefaultChatTransport({ api: `${url}/v1/agents/${agent}/ai-sdk`, fetch: droppable(network) }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) || ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      ...options,
    });
    Object.assign(this, { watchers, network });
  }

  until(done) {
    return new Promise((resolve) => {
      const check = () => done() && (this.watchers.delete(check), resolve());
      this.watchers.add(check);
      check();
    });
  }

  async rests(status) {
    await this.until(() => this.status === "error" || (this.status === "ready" && this.lastMessage.metadata?.status === status));
    assert.ifError(this.error);
  }

  tool(name) {
    return this.messages.flatMap((m) => m.parts).findLast((p) => p.type === `tool-${name}`);
  }

  decide(name, approved, reason) {
    return this.addToolApprovalResponse({ id: this.tool(name).approval.id, approved, reason });
  }

  // shown is the last message, a line for each part.
  get shown() {
    return this.lastMessage.parts
      .filter((p) => p.type !== "step-start")
      .map((p) => `${p.type}: ${p.text ?? p.state}${p.providerMetadata?.tarry.discarded ? " (discarded)" : ""}`);
  }
}

// droppable is a fetch whose latest answer network.drop() cuts off.
function droppable(network) {
  return async (...args) => {
    network.requests++;
    const response = await fetch(...args);
    if (response.status !== 200) return response;
    assert.equal(response.headers.get("x-vercel-ai-ui-message-stream"), "v1");
    const wire = new TransformStream({ start: (c) => void (network.drop = () => c.error(new TypeError("network error"))) });
    return new Response(response.body.pipeThrough(wire), response);
  };
}

test("an approval, a dropped connection and a reloaded page", async () => {
  const chat = new Chat("cashier");
  await chat.resumeStream();
  assert.deepEqual([chat.status, chat.messages], ["ready", []]);

  await chat.sendMessage({ text: "Refund order 17" });
  const said = ["reasoning: It is within the policy.", "text: I will refund it."];
  assert.deepEqual(chat.shown, [...said, "tool-refund: approval-requested"]);
  assert.deepEqual(chat.tool("refund").input, { order: "17" });

  const early = new Chat("cashier", { id: chat.id, messages: chat.messages.slice(0, 1) });
  await early.resumeStream();
  assert.deepEqual(early.messages, chat.messages);

  await chat.decide("refund", true);
  await chat.until(() => chat.shown.at(-1) === "text: Refunded ");
  chat.network.drop();
  await chat.until(() => chat.status === "error");

  const reloaded = new Chat("cashier", { id: chat.id, messages: structuredClone(chat.messages) });
  const resumed = [chat, reloaded].map((c) => c.resumeStream());
  for (const c of [chat, reloaded]) await c.until(() => c.status === "streaming" && c.shown.at(-1) === "text: Refunded ");
  await goOn();
  await Promise.all(resumed);
  for (const c of [chat, reloaded]) {
    assert.deepEqual(c.shown, [...said, "tool-refund: output-available", "text: Refunded in full."]);
    assert.deepEqual([c.status, c.messages.length, c.tool("refund").output], ["ready", 2, { refund_id: "r1" }]);
    await ai.validateUIMessages({ messages: c.messages });
  }
  const done = structuredClone(chat.messages);
  await chat.resumeStream();
  assert.deepEqual(chat.messages, done);
  await chat.regenerate();
  assert.deepEqual(chat.messages, done);
});

test("the text of a failed attempt is marked, and is not replayed", async () => {
  const chat = new Chat("cashier");
  const sent = chat.sendMessage({ text: "Stumble" });
  await chat.until(() => chat.lastMessage && chat.shown.at(-1) === "text: Wrong");
  await goOn();
  await sent;
  assert.deepEqual(chat.shown, ["text: Wrong (discarded)", "text: Right"]);
  await chat.regenerate();
  assert.deepEqual(chat.shown, ["text: Right"]);
});

test("a quiet stream ends while its turn waits, and not while it works", async () => {
  let ends = 0;
  const chat = new Chat("cashier", {
    url: IMPATIENT_URL,
    onError(error) {
      if (!error.message.startsWith("stream_ended")) return;
      ends++;
      setTimeout(() => chat.regenerate());
    },
  });
  chat.sendMessage({ text: "Ponder" });
  await chat.until(() => ends > 0 && chat.status === "streaming" && chat.shown.at(-1) === "text: Let me see. ");
  const whileWaiting = ends;
  await new Promise((resolve) => setTimeout(resolve, 2500));
  await goOn();
  await chat.until(() => chat.status === "ready");
  assert.deepEqual([chat.shown, chat.messages.length, chat.network.requests], [["text: Let me see. Yes."], 2, whileWaiting + 1]);
});

test("a sub-agent's approval", async () => {
  const chat = new Chat("desk");
  await chat.sendMessage({ text: "Delegate" });
  assert.deepEqual(chat.shown, ["text: Asking.", "tool-spawn_agent: input-available", "tool-pay: approval-requested"]);
  assert.deepEqual(chat.tool("pay").approval.descriptor.path, ["desk", "clerk"]);
  await chat.decide("pay", true);
  await chat.rests("completed");
  assert.deepEqual(chat.shown, ["text: Asking.", "tool-spawn_agent: output-available", "tool-pay: output-available", "text: Clerk: paid"]);
  assert.equal(chat.network.requests, 2);
  await ai.validateUIMessages({ messages: chat.messages });
});

test("a client tool, alone and beside an approval", async () => {
  const called = [];
  const chat = new Chat("desk", {
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== "locate") return;
      called.push(toolCallId);
      chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
    },
  });
  await chat.sendMessage({ text: "Locate me" });
  await chat.rests("completed");
  assert.deepEqual(chat.shown, ["tool-locate: output-available", "text: You are in Oslo."]);

  await chat.sendMessage({ text: "Both" });
  await chat.rests("waiting");
  await chat.decide("pay", true);
  await chat.rests("completed");
  assert.deepEqual(chat.shown.toSorted(), ["text: Both done.", "tool-locate: output-available", "tool-pay: output-available"]);
  await chat.regenerate();
  assert.equal(called.length, 2);
});

test("a denial", async () => {
  const chat = new Chat("desk");
  await chat.sendMessage({ text: "Pay" });
  await chat.decide("pay", false, "too much");
  await chat.rests("completed");
  assert.deepEqual(chat.shown, ["tool-pay: output-denied", "text: Not paid."]);
  await ai.validateUIMessages({ messages: chat.messages });
  const approval = await (await fetch(`${TARRY_URL}/v1/approvals/${chat.tool("pay").approval.id}`)).json();
  assert.deepEqual([approval.status, approval.reason], ["denied", "too much"]);
});

test("a decision that someone else made first", async () => {
  const chat = new Chat("desk");
  await chat.sendMessage({ text: "Pay" });
  await fetch(`${TARRY_URL}/v1/approvals/${chat.tool("pay").approval.id}`, { method: "POST", body: '{"decision":"approve"}' });
  await chat.decide("pay", false);
  await chat.rests("completed");
  assert.deepEqual(chat.shown, ["tool-pay: output-available", "text: Paid."]);
});

test("a message behind an open approval, and a cancel", async () => {
  const chat = new Chat("desk");
  await chat.sendMessage({ text: "Pay" });
  await chat.sendMessage({ text: "Hi" });
  assert.match(chat.error.message, /^turn_queued: .* approval of pay/);
  await fetch(`${TARRY_URL}/v1/sessions/${chat.id}/cancel`, { method: "POST" });
  await chat.regenerate();
  assert.deepEqual(chat.shown, ["text: Hello."]);
});

test("a failed turn, and a file", async () => {
  const chat = new Chat("desk");
  await chat.sendMessage({ text: "Loop", files: [{ type: "file", mediaType: "text/plain", url: "data:text/plain;base64,SGk=" }] });
  assert.match(chat.error.message, /^step_limit: /);
  const { data } = await (await fetch(`${TARRY_URL}/v1/sessions/${chat.id}/messages`)).json();
  assert.deepEqual(data[0].parts.map((p) => p.type), ["document", "text"]);
});
