// A chart's value at a moment, by mouse, touch or keyboard. The agent has put every figure in the page.

const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -1e6, End: 1e6 };

let chosen = null; // The chart that has the cursor, and its point.

const chartAt = (event) => event.target.closest?.(".chart[role=slider]");
const timesOf = (chart) => chart.closest("[data-times]").dataset.times.split("|");
const placesOf = (chart) => chart.closest("[data-places]").dataset.places.split(" ").map(Number);

function show(chart, wanted) {
  if (chosen?.chart !== chart) hide();
  const times = timesOf(chart);
  const point = Math.max(0, Math.min(times.length - 1, wanted));
  const [low, high] = [chart.dataset.lows, chart.dataset.highs].map((values) => values.split(" ")[point]);
  const value = isNaN(low) ? "no value" : [...new Set([low, high])].join(" to ") + chart.dataset.unit;
  const text = `${value} at ${times[point]}`;
  for (const end of ["x1", "x2"]) chart.querySelector(".cursor").setAttribute(end, `${100 * placesOf(chart)[point] || 0}%`);
  chart.querySelector(".readout").textContent = text;
  chart.setAttribute("aria-valuenow", point);
  chart.setAttribute("aria-valuetext", text);
  chart.classList.add("read");
  chosen = { chart, point, time: times[point] };
}

function hide() {
  chosen?.chart.classList.remove("read");
  chosen = null;
}

/** After a refresh, at the same time if the chart still has it. */
export function keepCursor() {
  if (!chosen?.chart.isConnected) return;
  const point = timesOf(chosen.chart).indexOf(chosen.time);
  show(chosen.chart, point < 0 ? chosen.point : point);
}

function follow(event) {
  const chart = chartAt(event);
  if (!chart) return chosen?.chart === document.activeElement || hide();
  const box = chart.querySelector("svg").getBoundingClientRect();
  const distances = placesOf(chart).map((place) => Math.abs(box.left + place * box.width - event.clientX));
  show(chart, distances.indexOf(Math.min(...distances)));
}

addEventListener("pointerdown", follow);
addEventListener("pointermove", follow);
addEventListener("focusin", (event) => {
  const chart = chartAt(event);
  if (chart && chart !== chosen?.chart) show(chart, Infinity);
});
addEventListener("focusout", (event) => {
  // A refresh that moves a chart takes its focus for an instant.
  const chart = chartAt(event);
  setTimeout(() => chart === chosen?.chart && chart !== document.activeElement && hide());
});
addEventListener("keydown", (event) => {
  const chart = chartAt(event);
  if (!chart || !(event.key in STEPS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  show(chart, Number(chart.getAttribute("aria-valuenow")) + STEPS[event.key]);
});
