// A pretend shop. This file runs in an isolate, with no network and no files.

const orders = new Map([
  ["17", { item: "Walnut desk lamp", total: 120 }],
  ["18", { item: "Linen notebook", total: 15 }],
]);

export const tools = [
  {
    name: "lookup_order",
    description: "Find an order's item and total.",
    inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
    idempotent: true,
  },
  {
    name: "refund",
    description: "Pay back some or all of an order.",
    inputSchema: {
      type: "object",
      properties: { order: { type: "string" }, amount: { type: "number", exclusiveMinimum: 0 } },
      required: ["order", "amount"],
    },
    idempotent: false, // so a call starts at most once, whatever crashes
  },
];

/**
 * Runs a tool. The model reads what it returns or throws.
 * @param {string} tool
 * @param {{order: string, amount: number}} input
 * @returns {object}
 */
export function execute(tool, { order, amount }) {
  const found = orders.get(order);
  if (!found) throw new Error(`There is no order ${order}; try 17 or 18.`);
  if (tool === "lookup_order") return { order, ...found };
  if (amount > found.total) throw new Error(`Order ${order} cost only $${found.total}.`);
  return { order, amount, status: "refunded" };
}
