// Denies large refunds, and keeps card numbers from the model.
// Grants: notify, to report a denial. It denies without that too.

const MAX_REFUND = 500;

/**
 * Applies the Luhn check, which most long numbers that are not cards fail.
 * @param {string} digits
 */
function isCard(digits) {
  const sum = [...digits].reverse().reduce((total, digit, i) => {
    const value = Number(digit) * (1 + (i % 2));
    return total + (value > 9 ? value - 9 : value);
  }, 0);
  return sum % 10 === 0;
}

/** @type {import("tarry").Hooks} */
export const hooks = {
  async "tools/pre-execute"({ call }, ctx) {
    if (call.name !== "refund") return;
    const amount = call.input?.amount;
    if (typeof amount === "number" && amount <= MAX_REFUND) return;
    const content = `A refund needs an amount of at most ${MAX_REFUND}.`;
    await ctx.notify({ notificationId: `refund-${call.id}`, title: "Refund denied", body: content });
    return { kind: "denied", call, result: { content, isError: true } };
  },

  "tools/post-execute"({ result }) {
    const content = result.content.replace(/\b\d(?:[ -]?\d){12,18}\b/g, (number) => {
      const digits = number.replace(/\D/g, "");
      return isCard(digits) ? `card ending ${digits.slice(-4)}` : number;
    });
    if (content !== result.content) return { ...result, content };
  },
};
