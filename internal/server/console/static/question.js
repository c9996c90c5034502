import { answer, route } from "./api.js";
import { agentPath } from "./approval.js";
import { field, fill, h, Problems } from "./dom.js";
import { when } from "./format.js";
import { fields } from "./json.js";

/** QuestionCard lets a person answer ask_user, or stand in for a client tool. */
export class QuestionCard {
  #controls = h("div", { class: "stack" });

  /**
   * @param {Wait} wait
   * @param {string} root the id of the root session, which takes the answer
   */
  constructor(wait, root) {
    const asks = wait.kind === "input";
    const { question, options } = wait.input ?? {};
    const problems = new Problems();
    const text = h("textarea", { rows: 2, required: true });
    const failed = h("input", { type: "checkbox" });
    /** @param {string} content */
    const send = async (content) => {
      await answer(route("sessions", root, "tool-results"), { call_id: wait.id, content, is_error: failed.checked });
      this.close("Answered.");
    };
    fill(this.#controls,
      asks && Array.isArray(options) && h("div", { class: "actions" },
        options.map(String).map((option) => h("button", { onclick: problems.guard(() => send(option)) }, option))),
      h("form", { class: "stack", onsubmit: problems.guard(() => send(text.value)) },
        field(asks ? "Your answer" : "The tool's result", text),
        h("div", { class: "actions" },
          h("button", { class: "primary" }, "Answer"),
          !asks && h("label", { class: "check" }, failed, "The call failed"),
          wait.expires_at && h("span", { class: "muted" }, "Expires ", when(wait.expires_at)))));
    this.element = h("article", { class: "card ask", tabindex: -1, "data-item": true, "aria-label": asks ? "Question" : `Result of ${wait.tool}` },
      h("h2", {}, agentPath(wait.path ?? []), asks ? " asks" : [" needs the result of ", h("code", {}, wait.tool)]),
      asks ? h("p", { class: "text" }, String(question)) : fields(wait.input),
      this.#controls,
      problems.element);
  }

  /** @param {string} why the question takes no more answers */
  close(why) {
    if (this.element.dataset.item === "done") return;
    this.element.dataset.item = "done";
    if (this.element.contains(document.activeElement)) this.element.focus();
    fill(this.#controls, h("p", { class: "muted" }, why));
  }
}
