// Reads what people type into a cost box. A number input would drop the comma of "2,5" silently.
const LARGEST_COST = 1e15;
const writesDecimalComma = (1.5).toLocaleString(navigator.language).includes(",");

// Returns {value}, or {problem} with a message for the box.
function readCost(typed) {
  let text = typed.trim().replace("−", "-");
  if (!text) return { problem: "Type a cost, or 0." };
  // The page writes 25,000 where this reader may write 25.000, so neither can be assumed.
  if (writesDecimalComma && /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text)) {
    const fraction = text.replace(".", ",").replace(/,?0*$/, "").replace(/(,\d{3})$/, "$10");
    return { problem: `This can be read in two ways. Type ${text.replace(/[.,]/, "")} or ${fraction}.` };
  }
  const thousands = text.match(/^[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?$/);
  if (thousands && !/^[+-]?\d+\.\d+$/.test(text)) text = text.replaceAll(thousands[1], "");
  text = text.replace(",", ".");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return { problem: "Type a number, such as 25 or 2.5." };
  const value = Number(text);
  return Math.abs(value) > LARGEST_COST ? { problem: "This is too large. Use a larger unit." } : { value };
}
