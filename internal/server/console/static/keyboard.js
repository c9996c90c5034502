import { openDialog } from "./dialog.js";
import { all, h } from "./dom.js";

const shortcuts = [
  ["i", "Go to the approvals"],
  ["s", "Go to the sessions"],
  ["j k", "Next or previous approval, question or session"],
  ["a", "Move to Approve, for Enter to confirm"],
  ["e", "Edit the arguments"],
  ["d", "Deny, with a reason"],
  ["/", "Filter the sessions, or write a message"],
  ["n", "New session"],
  ["1 2 3", "Timeline, usage, ledger"],
  ["Esc", "Leave a field or a form"],
  ["?", "Show this list"],
];

const setting = "tarry.shortcuts";
const enabled = () => localStorage.getItem(setting) !== "off";

export function showShortcuts() {
  // Speech input can type letters by accident.
  const toggle = h("input", { type: "checkbox", checked: enabled() });
  toggle.addEventListener("change", () => localStorage.setItem(setting, toggle.checked ? "on" : "off"));
  openDialog("Keyboard shortcuts", [
    h("dl", { class: "shortcuts" }, shortcuts.flatMap(([keys, meaning]) => [
      h("dt", {}, keys.split(" ").map((name) => h("kbd", {}, name))),
      h("dd", {}, meaning),
    ])),
    h("label", { class: "check" }, toggle, "Use shortcuts"),
  ]);
}

/**
 * Handles a key press. A control names its key in aria-keyshortcuts, and one inside
 * a data-item answers only while that item has the focus.
 * @param {KeyboardEvent} event
 */
export function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog")) return;
  const item = /** @type {HTMLElement | null} */ (target.closest("[data-item]"));
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") (item ?? target.closest("main"))?.focus();
    return;
  }
  if (!enabled()) return;

  if (event.key === "j" || event.key === "k") {
    move(item, event.key === "j" ? 1 : -1);
    return;
  }
  const control = all(document, "[aria-keyshortcuts]").find((control) =>
    control.ariaKeyShortcuts === event.key && [null, item].includes(control.closest("[data-item]")) && control.checkVisibility());
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, textarea, [data-confirm]")) control.focus();
  else control.click();
}

/**
 * @param {HTMLElement | null} from
 * @param {1 | -1} step
 */
function move(from, step) {
  const items = all(document, "[data-item]").filter((item) => item === from || item.dataset.item !== "done" && item.checkVisibility());
  (from ? items[items.indexOf(from) + step] : items.at(step > 0 ? 0 : -1))?.focus();
}
