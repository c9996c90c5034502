import { h, Problems } from "./dom.js";

/**
 * Opens a modal form. It closes when submit succeeds, and shows why if that fails.
 * @param {string} title
 * @param {import("./dom.js").Child[]} content
 * @param {{label: string, danger?: boolean, submit: () => Promise<unknown>}} [action]
 */
export function openDialog(title, content, action) {
  const problems = new Problems();
  const onsubmit = problems.guard(async () => {
    await action?.submit();
    dialog.close();
  });
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { class: "stack", onsubmit },
      h("h2", {}, title),
      content,
      problems.element,
      h("div", { class: "actions end" },
        h("button", { type: "button", onclick: () => dialog.close() }, action ? "Cancel" : "Close"),
        action && h("button", { class: action.danger ? "danger solid" : "primary" }, action.label))));
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Makes an input for an id or a name, which a phone should leave as it is typed.
 * @param {Record<string, string | boolean>} [attributes]
 */
export const nameInput = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
