import { post, randomId } from "./api.js";
import { fill, h, Problems } from "./dom.js";
import { sessionLink } from "./links.js";

/** @type {Map<string, string>} unsent text, by session and branch, so that leaving a page loses none */
const drafts = new Map();

/** Composer sends a session's messages, and stops its turn. */
export class Composer {
  #problems = new Problems();
  #text = h("textarea", { rows: 1, "aria-label": "Message", "aria-keyshortcuts": "/", onkeydown: (event) => this.#onKey(event) });
  #whenBusy = h("select", { "aria-label": "When to send", hidden: true },
    h("option", { value: "queue" }, "After this turn"),
    h("option", { value: "steer" }, "Steer this turn"),
    h("option", { value: "interrupt" }, "Interrupt this turn"));
  #stop = h("button", { type: "button", class: "danger", hidden: true, onclick: this.#problems.guard(() => this.#cancel()) }, "Stop");
  #box = h("div", { class: "box" });
  element = h("form", { class: "composer column", onsubmit: this.#problems.guard(() => this.#send()) }, this.#problems.element, this.#box);
  /** @type {Turn | undefined} */
  #turn;
  /** A send that failed may have landed, so the same text goes again under the same id. */
  #attempt = { id: "", input: "" };
  #view;
  #onSend;
  #draftName;

  /**
   * @param {import("./session.js").View} view
   * @param {(turn: string, text: string) => void} onSend
   */
  constructor(view, onSend) {
    const { session, branch, rootBranch } = view;
    this.#view = view;
    this.#onSend = onSend;
    this.#draftName = `${session.id}/${branch}`;
    this.#text.placeholder = `Message ${session.agent}`;
    this.#text.value = drafts.get(this.#draftName) ?? "";
    this.#text.addEventListener("input", () => drafts.set(this.#draftName, this.#text.value));
    if (session.parent_session_id) {
      const root = h("a", { href: sessionLink(session.root_session_id, rootBranch) }, session.root_session_id);
      fill(this.#box, h("p", { class: "muted" }, "A sub-agent hears only from its parent. Write to ", root, "."), this.#stop);
    } else {
      fill(this.#box, this.#text, h("div", { class: "actions" }, this.#whenBusy, this.#stop, h("button", { class: "primary" }, "Send")));
    }
  }

  focus() {
    this.#text.focus();
  }

  /** @param {Turn} [turn] the one that has not ended, if any */
  update(turn) {
    this.#turn = turn;
    this.#whenBusy.hidden = this.#stop.hidden = !turn;
  }

  /** @param {string} into the branch that this one was merged into */
  freeze(into) {
    if (!this.#text.isConnected) return;
    const link = h("a", { href: sessionLink(this.#view.session.id, into) }, into);
    fill(this.#box, h("p", { class: "muted" }, "This branch was merged into ", link, ", and can only be read."));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    // A phone has no Shift+Enter, so there Enter starts a line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    this.element.requestSubmit();
  }

  async #send() {
    const typed = this.#text.value;
    const input = typed.trim();
    if (!input) return;
    if (input !== this.#attempt.input) this.#attempt = { id: randomId("turn"), input };
    this.#onSend(this.#attempt.id, input);
    const body = { ...this.#attempt, stream: true, when_busy: this.#turn ? this.#whenBusy.value : "queue" };
    await post(this.#view.route("turns"), body, { branch: this.#view.branch });
    this.#attempt = { id: "", input: "" };
    // What was typed meanwhile is the next message.
    if (this.#text.value.startsWith(typed)) this.#text.value = this.#text.value.slice(typed.length);
    drafts.set(this.#draftName, this.#text.value);
  }

  #cancel() {
    return post(this.#view.route("cancel"), { turn_id: this.#turn?.id }, { branch: this.#view.branch });
  }
}
