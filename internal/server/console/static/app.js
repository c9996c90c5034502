// Starts the console, and shows the page that the URL names.

import { key } from "./api.js";
import { all, byId, empty, fill, h, messageOf } from "./dom.js";
import { updateTimes } from "./format.js";
import { decidedPage, Inbox } from "./inbox.js";
import { onKey, showShortcuts } from "./keyboard.js";
import { currentPlace } from "./links.js";
import { sessionPage } from "./session.js";
import { sessionsPage } from "./sessions.js";
import { signInPage } from "./signin.js";
import { watchTyping } from "./typing.js";

/**
 * @typedef {object} Visit is one stay on a page.
 * @property {AbortSignal} signal ends with it
 * @property {(...content: HTMLElement[]) => void} show draws the page
 * @property {(error: unknown) => void} fail replaces the page with an error
 */

const main = byId("page");
/** Both end when the API refuses the key. */
let signedIn = new AbortController();
let visiting = new AbortController();
/** @type {Inbox} */
let inbox;
/** The page on show, whichever of its tabs is. */
let shown = "";

function start() {
  signedIn = new AbortController();
  inbox = new Inbox(signedIn.signal, showTitle);
  byId("forget").hidden = !key.get();
  shown = "";
  navigate();
}

function navigate() {
  const { section, id, branch } = currentPlace();
  const page = JSON.stringify([section, id, branch]);
  if (signedIn.signal.aborted || page === shown) return;
  if (shown) main.focus();
  shown = page;
  leave();
  const { signal } = (visiting = new AbortController());
  /** @type {Visit} */
  const visit = {
    signal,
    show: (...content) => signal.aborted || fill(main, content),
    fail(error) {
      if (signal.aborted) return;
      visiting.abort();
      fill(main, empty("This page cannot be shown", messageOf(error), h("br"), h("a", { href: "#/sessions" }, "See all sessions")));
      shown = "failed";
    },
  };
  byId("to-sessions").ariaCurrent = section === "sessions" ? "page" : null;
  byId("to-approvals").ariaCurrent = section === "sessions" ? null : "page";
  showTitle();
  fill(main, h("p", { class: "empty loading" }, "Loading…"));
  if (section === "sessions") (id ? sessionPage(visit, id, branch, inbox.refresh) : sessionsPage(visit)).catch(visit.fail);
  else if (section === "decided") decidedPage(visit).catch(visit.fail);
  else inbox.open(visit);
}

function leave() {
  visiting.abort();
  for (const dialog of all(document, "dialog")) dialog.remove();
}

function showTitle() {
  const { section, id } = currentPlace();
  const pending = inbox.count;
  byId("pending").textContent = pending;
  byId("pending").hidden = !pending;
  document.title = `${pending && `(${pending}) `}${section === "sessions" ? id || "Sessions" : "Approvals"} · Tarry`;
}

key.onRefused = (refusal) => {
  if (signedIn.signal.aborted) return;
  signedIn.abort();
  leave();
  key.forget();
  byId("forget").hidden = byId("pending").hidden = true;
  document.title = "Tarry";
  fill(main, signInPage(refusal.code === "missing_key" ? "" : refusal.message, start));
  main.querySelector("input")?.focus();
};

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("tarry.theme", root.dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem("tarry.theme") ?? "";
byId("theme").addEventListener("click", switchTheme);
byId("shortcuts").addEventListener("click", showShortcuts);
byId("forget").addEventListener("click", () => {
  key.forget();
  location.reload();
});

if ("rawJSON" in JSON) {
  addEventListener("hashchange", navigate);
  watchTyping();
  addEventListener("keydown", onKey);
  setInterval(updateTimes, 15_000);
  start();
} else {
  fill(main, empty("This browser is too old", "It lacks JSON.rawJSON, without which a long number in an approval could be shown rounded."));
}
