import assert from "node:assert/strict";
import { button, ending, link, look, say, scenario, sees, send, world } from "./browser.mjs";

const markup = "<b class=markup>bold</b><img class=markup src=none.png>&amp;";

scenario("markup stays text wherever it is shown", async (page) => {
  const staysText = async (within) => {
    await sees(within, markup);
    assert.equal(await page.locator(".markup").count(), 0);
  };
  await send("markup", "clerk", `post ${markup}`, {
    user: markup, metadata: { title: markup }, context: [{ type: "page", title: markup, content: markup }],
  });

  await page.goto(world.open);
  await staysText(page.getByRole("article"));
  await page.getByLabel("Deciding as").fill(markup);
  await button(page, "Approve").click();
  await staysText(page.getByRole("article").getByRole("status"));

  await link(page, "Sessions").click();
  await staysText(page.getByRole("rowheader"));
  await link(page, markup).click();
  await staysText(page.getByRole("heading", { level: 1 }));
  await staysText(page.locator(".input"));
  await staysText(page.locator(".reply"));
  await page.locator(".call summary").click();
  await staysText(page.locator(".call pre"));
  await say(page, `ask ${markup}`);
  await staysText(page.getByRole("article", { name: "Question" }));
  await look(page, "markup");
  await link(page, "Ledger").click();
  await sees(page.getByRole("region", { name: "Ledger" }), "class=markup");
  assert.equal(await page.locator(".markup").count(), 0);

  await page.goto(`${world.open}/#/sessions/${encodeURIComponent(markup)}`);
  await sees(page, "This page cannot be shown");
  assert.equal(await page.locator(".markup").count(), 0);
});

scenario("arguments keep every digit and hide no character, through an edit too", async (page) => {
  await send("exact", "clerk", 'send {"account": 9007199254740993, "file": "invoice\\u202efdp.exe", "sum": 1.10}');
  await page.goto(world.open);
  await page.getByRole("article").waitFor();
  assert.deepEqual(await page.locator("dd").allTextContents(), ["9007199254740993", "invoice\\u202efdp.exe", "1.10"]);

  await button(page, "Edit").click();
  const editor = page.getByLabel("Arguments to run");
  await editor.fill((await editor.inputValue()).replace("1.10", "2.50"));
  await button(page, "Approve with these").click();
  assert.match((await ending("exact")).output, /"account":9007199254740993,"file":"invoice(\u202e|\\u202e)fdp.exe","sum":2.50/);
});

scenario("a long result is shown in part until more is asked for", async (page) => {
  await send("long", "clerk", `post ${"word ".repeat(5000)}the end`, { permission_mode: "bypass" });
  await page.goto(`${world.open}/#/sessions/long`);
  await page.locator(".call summary").click();
  const result = page.locator(".call pre");
  assert.doesNotMatch(await result.textContent(), /the end/);
  await page.getByRole("button", { name: /Show all 25,0\d\d characters/ }).click();
  assert.match(await result.textContent(), /the end/);
});
