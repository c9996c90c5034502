// Summarises a customer's tickets, so that the conversation need not hold them
// all, and keeps the summary as a file of the session.
// Grants: connection:crm, model, workspace.

/** @type {import("tarry").Tool[]} */
export const tools = [
  {
    name: "ticket_digest",
    description: "Summarise a customer's support tickets.",
    inputSchema: {
      type: "object",
      properties: { customer: { type: "string", pattern: "^[A-Za-z0-9_-]+$" } },
      required: ["customer"],
      additionalProperties: false,
    },
    idempotent: true,
  },
];

/** @type {import("tarry").Execute} */
export async function execute(_tool, { customer }, ctx) {
  const crm = await ctx.connection("crm");
  if (crm.status === "unavailable") throw new Error(crm.reason);
  const tickets = await crm.fetch(`/customers/${encodeURIComponent(customer)}/tickets`);
  if (tickets.status === "unavailable") throw new Error(tickets.reason);
  if (!tickets.ok) throw new Error(`the CRM answered ${tickets.status}`);

  const reply = await ctx.model.invoke({
    system: "Summarise these support tickets in five lines. Put open problems first.",
    messages: [{ role: "user", content: await tickets.text() }],
  });
  if (reply.status === "unavailable") throw new Error(reply.reason);
  let summary = "";
  for await (const event of reply.events) {
    if (event.type === "text-delta") summary += event.text;
  }

  const path = `digests/${customer}.md`;
  const old = await ctx.workspace.stat(path);
  const expectedGenerationId = old.status === "available" && old.value.status === "ok" ? old.value.generationId : null;
  const saved = await ctx.workspace.write({ path, bytes: summary, expectedGenerationId });
  return { summary, file: saved.status === "available" && saved.value.status === "ok" ? path : null };
}
