"use strict";
(() => {
  const find = (id) => document.getElementById(id);
  const { models, phrases } = JSON.parse(find("stops").textContent);
  const cells = ["tp", "fp", "fn", "tn"];
  const slider = find("slider");
  const stopOf = new Map(models.map((each) => [each, each.start]));
  let model = models[0];

  function put(id, value) {
    const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
    find(id).dataset.value = value;
    find(id).textContent = Number.isNaN(value) ? "needs all four costs" : (value + 0).toLocaleString("en-US", digits);
  }

  // The total at every stop. It is NaN while a cost is left blank.
  function totals() {
    const prices = cells.map((cell) => find(`cost-${cell}`).valueAsNumber);
    const columns = cells.map((cell) => model.amounts[cell] || model.counts[cell]);
    return model.thresholds.map((_, at) => columns.reduce((sum, column, k) => sum + prices[k] * column[at], 0));
  }

  function drawCurve(costs, position) {
    const heights = model.slider.map((at) => costs[at]);
    const low = Math.min(...heights);
    const range = Math.max(...heights) - low || 1;
    const across = (k) => (100 * k) / Math.max(heights.length - 1, 1);
    const points = heights.map((cost, k) => `${across(k)},${96 - (92 * (cost - low)) / range}`);
    const [curve, marker] = find("cost-curve").children;
    curve.setAttribute("points", heights.every(Number.isFinite) ? points.join(" ") : "");
    marker.setAttribute("x1", across(position));
    marker.setAttribute("x2", across(position));
  }

  function show(at = stopOf.get(model)) {
    const costs = totals();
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
    find("cheapest").disabled = Number.isNaN(costs[at]);
    drawCurve(costs, position);
  }

  function chooseModel() {
    model = models[find("model") ? find("model").selectedIndex : 0];
    show();
  }

  cells.forEach((cell) => find(`cost-${cell}`).addEventListener("input", () => show()));
  find("model")?.addEventListener("change", chooseModel);
  slider?.addEventListener("input", () => show(model.slider[slider.valueAsNumber]));
  find("reset")?.addEventListener("click", () => show(model.start));
  find("cheapest")?.addEventListener("click", () => {
    const costs = totals();
    show(costs.lastIndexOf(Math.min(...costs)));
  });
  // A browser may put back the form's earlier values after this script has run.
  window.addEventListener("pageshow", chooseModel);
  chooseModel();
})();
