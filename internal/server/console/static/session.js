// One session: its events feed the timeline and the usage, and the rest is read again when they come.

import { get, list, remove, route } from "./api.js";
import { Branches } from "./branches.js";
import { Composer } from "./composer.js";
import { openDialog } from "./dialog.js";
import { badge, h, redraw } from "./dom.js";
import { activity, tellingTurn, when, words } from "./format.js";
import { fields } from "./json.js";
import { LedgerView } from "./ledger.js";
import { currentPlace, sessionLink } from "./links.js";
import { follow, Loop } from "./live.js";
import { titleOf } from "./sessions.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";
import { UsageView } from "./usage.js";

/**
 * @typedef {object} View is the branch on show.
 * @property {Session} session
 * @property {string} branch
 * @property {string} rootBranch is the branch of the root that a sub-agent's session hangs from
 * @property {(...segments: string[]) => string} route builds a route under the session
 */

/** How often a turn is read again, since a sub-agent's progress is not among its events. */
const pollEvery = { running: 1000, waiting: 4000 };

/**
 * @param {import("./app.js").Visit} visit
 * @param {string} id
 * @param {string} rootBranch
 * @param {() => void} onApprovals is called when the pending approvals may have changed
 */
export async function sessionPage(visit, id, rootBranch, onApprovals) {
  /** @type {Session} */
  const session = await get(route("sessions", id));
  const branch = session.parent_session_id ? "main" : rootBranch;
  /** @type {View} */
  const view = { session, branch, rootBranch, route: (...segments) => route("sessions", id, ...segments) };
  /** @type {SessionEvent[]} */
  const history = (await list(view.route("events"), { branch })).data;
  if (visit.signal.aborted) return;

  const status = h("span", { role: "status", "aria-label": "Status" });
  const branches = new Branches(view);
  const timeline = new Timeline(view, branches.fork);
  const composer = new Composer(view, (turn, text) => {
    timeline.sent(turn, text);
    following.wake();
  });
  const usage = new UsageView(view);
  const ledger = new LedgerView(view);
  const tree = new Tree(view, () => refresh.wake());

  const refresh = new Loop(visit.signal, async () => {
    /** @type {Session} */
    const latest = await get(view.route(), { branch });
    const { turn } = latest;
    redraw(status, badge(...activity(tellingTurn(latest))));
    composer.update(turn);
    await Promise.all([tree.load(latest), branches.load(), currentPlace().tab === "ledger" && ledger.load()]);
    if (branches.mergedInto) composer.freeze(branches.mergedInto);
    if (!turn) return tree.busy ? pollEvery.waiting : Infinity;
    return turn.status === "waiting" ? pollEvery.waiting : pollEvery.running;
  }, visit.fail);

  /** @param {SessionEvent[]} events */
  function take(events) {
    timeline.add(events);
    usage.add(events);
    /** @param {RegExp} pattern */
    const has = (pattern) => events.some((event) => pattern.test(event.type));
    for (const e of events) if (e.type === "child.started" || e.type === "child.completed") tree.forget(e.turn.session_id);
    if (has(/^approval\./)) onApprovals();
    if (has(/^(turn|step|child|approval|input|branch)\./)) refresh.wake();
  }

  const panels = {
    timeline: h("section", { class: "chat" }, timeline.element, composer.element),
    usage: usage.element,
    ledger: ledger.element,
  };
  const tabs = ["Timeline", "Usage", "Ledger", "Details"].map((label, i) =>
    h("a", { href: sessionLink(id, rootBranch, label.toLowerCase()), "data-tab": label.toLowerCase(), "aria-keyshortcuts": String(i + 1) }, label));
  const page = h("div", { class: "session" },
    h("header", {},
      h("div", { class: "title" },
        h("h1", {}, session.parent_session_id ? session.agent : titleOf(session) || id),
        branch !== "main" && h("span", { class: "chip" }, "on ", branch),
        status),
      h("nav", { class: "tabs", "aria-label": "Session" }, tabs)),
    Object.values(panels),
    h("aside", { "aria-label": "Details" }, tree.element, usage.summary, !session.parent_session_id && branches.element, about(session)));

  function showTab() {
    const wanted = currentPlace().tab;
    const tab = tabs.some((link) => link.dataset.tab === wanted) ? wanted : "timeline";
    page.dataset.tab = tab;
    for (const link of tabs) link.ariaCurrent = link.dataset.tab === tab ? "page" : null;
    // A wide screen has the details beside the timeline.
    for (const [name, panel] of Object.entries(panels)) panel.hidden = name !== (tab === "details" ? "timeline" : tab);
    refresh.wake();
  }
  addEventListener("hashchange", showTab, { signal: visit.signal });
  showTab();
  take(history);
  visit.show(page);
  if (history.length === 0) composer.focus();
  const following = follow({ path: view.route("events"), branch, history, signal: visit.signal }, take, visit.fail);
}

/** @param {Session} session */
function about(session) {
  /** @type {[string, import("./dom.js").Child][]} */
  const facts = [
    ["Id", session.id],
    ["User", session.user],
    ["Permissions", words(session.permission_mode)],
    ["Created", when(session.created_at)],
  ];
  return h("section", {},
    h("h2", {}, "Session"),
    h("dl", { class: "about" }, facts.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []))),
    Object.keys(session.metadata ?? {}).length > 0 && h("details", {}, h("summary", { class: "muted" }, "Metadata"), fields(session.metadata)),
    !session.parent_session_id && h("button", { class: "small danger", onclick: () => confirmDelete(session.id) }, "Delete session"));
}

/** @param {string} id */
function confirmDelete(id) {
  openDialog(`Delete ${id}?`, [h("p", {}, "This cancels its turns, and deletes its branches, sub-agents and approvals. It cannot be undone.")], {
    label: "Delete",
    danger: true,
    async submit() {
      await remove(route("sessions", id));
      location.hash = "#/sessions";
    },
  });
}
