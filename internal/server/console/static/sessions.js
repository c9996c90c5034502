import { get, list, post, randomId, route } from "./api.js";
import { nameInput, openDialog } from "./dialog.js";
import { badge, empty, field, fill, h, Problems, table } from "./dom.js";
import { activity, count, tellingTurn, when } from "./format.js";
import { sessionLink } from "./links.js";

/** The API lists sessions by id, so the newest are found by reading many. */
const readSize = 1000;
/** Each row costs a request for its status. */
const showSize = 25;

/** @param {import("./app.js").Visit} visit */
export async function sessionsPage(visit) {
  /** @type {Session[]} */
  let sessions = [];
  /** @type {string | undefined} */
  let after;
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  let shown = showSize;

  const problems = new Problems();
  const filter = nameInput({ type: "search", placeholder: "Filter by id, title, agent or user", "aria-label": "Filter sessions", "aria-keyshortcuts": "/" });
  const body = h("tbody");
  const grid = table("Sessions", ["Session", "Status", "Agent", "User", "Created"], body);
  const footer = h("div", { class: "stack" });

  async function read() {
    /** @type {List<Session>} */
    const page = await get("sessions", { after, limit: readSize });
    after = page.next ?? undefined;
    sessions = [...sessions, ...page.data].sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
    draw();
  }

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = sessions.filter((s) => [s.id, titleOf(s), s.agent, s.user].some((text) => text?.toLowerCase().includes(wanted)));
    fill(body, matches.slice(0, shown).map((session) => {
      if (!rows.has(session.id)) rows.set(session.id, row(session));
      return rows.get(session.id);
    }));
    grid.hidden = matches.length === 0;
    fill(footer,
      sessions.length === 0 && empty("No sessions yet", "Start one here, or with ", h("code", {}, "tarry chat"), "."),
      sessions.length > 0 && matches.length === 0 && empty("No session matches", "Press Enter to open the session with this id."),
      matches.length > shown && h("button", { onclick: showMore }, `Show more of ${count(matches.length)}`),
      after && h("p", { class: "actions muted" }, `Only the first ${count(sessions.length)} sessions by id have been read.`,
        h("button", { onclick: problems.guard(read) }, "Read more")));
  }

  function showMore() {
    shown += showSize;
    draw();
    body.children[shown - showSize].querySelector("a")?.focus();
  }

  const open = problems.guard(() => {
    const wanted = filter.value.trim();
    const first = sessions.some((session) => session.id === wanted) ? undefined : body.querySelector("a")?.hash;
    if (wanted) location.hash = first ?? sessionLink(wanted);
  });
  const refresh = problems.guard(() => {
    [sessions, after] = [[], undefined];
    rows.clear();
    return read();
  });
  filter.addEventListener("input", draw);

  await read();
  visit.show(h("div", { class: "page stack sessions" },
    h("header", { class: "heading" },
      h("h1", {}, "Sessions"),
      h("div", { class: "actions" },
        h("button", { onclick: refresh }, "Refresh"),
        h("button", { class: "primary", "aria-keyshortcuts": "n", onclick: () => newSession(sessions) }, "New session"))),
    h("form", { role: "search", onsubmit: open }, filter),
    problems.element, grid, footer));
}

/**
 * Returns the title that a session's creator put in its metadata, if any.
 * @param {Session} session
 */
export const titleOf = ({ metadata }) => (typeof metadata?.title === "string" ? metadata.title.trim().slice(0, 200) : "");

/** @param {Session} session */
function row(session) {
  const status = h("td");
  get(route("sessions", session.id)).then(
    (/** @type {Session} */ latest) => fill(status, badge(...activity(tellingTurn(latest)))),
    () => fill(status, badge("unknown")));
  return h("tr", {},
    h("th", { scope: "row" },
      h("a", { href: sessionLink(session.id), "data-item": true }, titleOf(session) || session.id),
      titleOf(session) && h("small", {}, session.id)),
    status,
    h("td", {}, session.agent),
    h("td", {}, session.user),
    h("td", {}, when(session.created_at)));
}

/** @param {Session[]} sessions */
function newSession(sessions) {
  const agent = nameInput({ required: true, list: "agents" });
  const id = nameInput({ placeholder: randomId("ses") });
  const user = nameInput({ placeholder: "Optional" });
  const agents = h("datalist", { id: "agents" });
  /** @param {string[]} names */
  const suggest = (names) => {
    fill(agents, [...new Set(names)].map((value) => h("option", { value })));
    agent.placeholder = [...new Set(names)].slice(0, 4).join(", ");
  };
  // Only an admin may list the agents.
  list("agents").then(({ data }) => suggest(data.map((a) => a.name)), () => suggest(sessions.map((session) => session.agent)));

  openDialog("New session", [field("Agent", agent), agents, field("Session id", id), field("End user", user)], {
    label: "Create",
    async submit() {
      /** @type {Session} */
      const session = await post("sessions", { agent: agent.value.trim(), id: id.value.trim() || id.placeholder, user: user.value.trim() });
      location.hash = sessionLink(session.id);
    },
  });
}
