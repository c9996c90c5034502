import { get } from "./api.js";
import { badge, empty, h, redraw } from "./dom.js";
import { words } from "./format.js";

/** LedgerView shows the context that the model is being sent. */
export class LedgerView {
  element = h("section", { class: "panel stack", "aria-label": "Ledger" });
  #view;

  /** @param {import("./session.js").View} view */
  constructor(view) {
    this.#view = view;
  }

  async load() {
    /** @type {Ledger} */
    const ledger = await get(this.#view.route("ledger"), { branch: this.#view.branch });
    const events = ledger.events ?? [];
    const latest = new Map(events.map((event) => [event.block_type, event]));
    const reset = ledger.last_reset_reason;
    redraw(this.element,
      h("p", { class: "muted" },
        "The context that the model is sent along with the conversation. This is ", h("strong", {}, `epoch ${ledger.prefix_epoch}`),
        reset ? `, after a reset: ${words(reset)}.` : ", with no reset so far."),
      events.length === 0 && empty("No context blocks", "A turn's context, skills, tasks and merged branches will appear here."),
      events.map((event) => {
        const current = latest.get(event.block_type) === event;
        return h("article", { class: "card stack" },
          h("header", { class: "heading" },
            h("h2", {}, h("code", {}, event.block_type), h("small", {}, ` revision ${event.revision}`)),
            event.kind === "removed" ? badge("removed") : badge(current ? "current" : "superseded")),
          h("pre", {}, event.rendered_text));
      }));
  }
}
