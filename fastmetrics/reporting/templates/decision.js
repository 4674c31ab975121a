const find = (id) => document.getElementById(id);
const { models, phrases, averages, hasCosts } = JSON.parse(find("stops").textContent);
// `averages` has the mean of each cost that varies by case. Its box holds a multiple of it.
const cells = ["tp", "fp", "fn", "tn"];
const rightAnswerFor = { fn: "tp", fp: "tn" };
const slider = find("slider");
const stopOf = new Map(models.map((each) => [each, each.start]));
const box = (cell) => find(`cost-${cell}`);
const isEdited = (cell) => box(cell).value !== box(cell).defaultValue;
let model = models[0];

function put(id, value) {
  const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  find(id).dataset.value = value;
  find(id).textContent = Number.isFinite(value) ? (value + 0).toLocaleString("en-US", digits) : "check the costs";
}

// Each outcome's price, which is NaN where its box shows a problem.
function readPrices() {
  const read = {};
  for (const cell of cells) read[cell] = isEdited(cell) ? readCost(box(cell).value) : { value: Number(box(cell).value) };
  for (const [mistake, right] of Object.entries(rightAnswerFor)) {
    const average = (cell) => read[cell].value * (averages[cell] ?? 1);
    const edited = [mistake, right].find(isEdited);
    if (edited && average(mistake) < average(right)) {
      const hint = read[mistake].value < 0 ? " Type a loss without a minus sign." : "";
      read[edited] = { problem: `A mistake cannot cost less than the right answer.${hint}` };
    }
  }
  for (const cell of cells) {
    const { value, problem } = read[cell];
    const understood = value < 0 ? `a gain of ${-value}` : String(value) === box(cell).value.trim() ? "" : `read as ${value}`;
    box(cell).setAttribute("aria-invalid", Boolean(problem));
    find(`note-${cell}`).textContent = problem ?? (isEdited(cell) || value < 0 ? understood : "");
    find(`printed-${cell}`).textContent = box(cell).value;
  }
  return Object.fromEntries(cells.map((cell) => [cell, read[cell].value ?? NaN]));
}

function totals(prices) {
  const column = (cell) => model.amounts[cell] || model.counts[cell];
  return model.thresholds.map((_, at) => cells.reduce((sum, cell) => sum + prices[cell] * column(cell)[at], 0));
}

// Whether the cheapest of all thresholds is sure to be among the stops. Those hold the cheapest at
// the first prices, and the convex hull of the two kinds of mistake.
function holdsTheCheapest(prices) {
  const followsTheHull = ([mistake, right]) =>
    mistake in averages || right in averages ? prices[right] === 0 && prices[mistake] >= 0 : prices[mistake] >= prices[right];
  if (model.hasEveryThreshold || (hasCosts && !cells.some(isEdited))) return true;
  return model.hasWholeHull && Object.entries(rightAnswerFor).every(followsTheHull);
}

function drawCurve(costs, position) {
  const heights = model.slider.map((at) => costs[at]);
  const low = Math.min(...heights);
  const range = Math.max(...heights) - low || 1;
  const across = (k) => (100 * k) / Math.max(heights.length - 1, 1);
  const points = heights.map((cost, k) => `${across(k)},${96 - 92 * ((cost - low) / range)}`);
  const [curve, marker] = find("cost-curve").children;
  curve.setAttribute("points", Number.isFinite(range) && heights.every(Number.isFinite) ? points.join(" ") : "");
  marker.setAttribute("x1", across(position));
  marker.setAttribute("x2", across(position));
}

function show(at = stopOf.get(model)) {
  const costs = totals(readPrices());
  const [name, claim] = find("sentence").children;
  stopOf.set(model, at);
  name.textContent = model.name;
  claim.textContent = `${phrases[model.catches[at]]}; ${phrases[model.alerts[at]]}.`;
  cells.forEach((cell) => put(cell, model.counts[cell][at]));
  put("total", costs[at]);
  if (!slider) return;
  // The cheapest stop may lie between two of the slider's positions.
  const position = Math.max(model.slider.filter((stop) => stop <= at).length - 1, 0);
  slider.max = model.slider.length - 1;
  slider.value = position;
  slider.setAttribute("aria-valuetext", model.thresholds[at]);
  find("threshold").textContent = model.thresholds[at];
  find("flagged").textContent = phrases[model.flags[at]];
  find("cheapest").disabled = !costs.every(Number.isFinite);
  find("found").textContent = "";
  drawCurve(costs, position);
}

function showCheapest() {
  const prices = readPrices();
  const costs = totals(prices);
  show(costs.lastIndexOf(Math.min(...costs)));
  find("found").textContent = holdsTheCheapest(prices)
    ? "No threshold costs less on these cases."
    : "This is near the lowest cost: it is the best of the thresholds that this page holds.";
}

function chooseModel() {
  model = models[find("model")?.selectedIndex ?? 0];
  show();
}

cells.forEach((cell) => box(cell).addEventListener("input", () => show()));
find("model")?.addEventListener("change", chooseModel);
slider?.addEventListener("input", () => show(model.slider[slider.valueAsNumber]));
find("cheapest")?.addEventListener("click", showCheapest);
find("reset")?.addEventListener("click", () => {
  cells.forEach((cell) => (box(cell).value = box(cell).defaultValue));
  show(model.start);
});
// A browser may put back the form's earlier values after this script has run.
window.addEventListener("pageshow", chooseModel);
chooseModel();
