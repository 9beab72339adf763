// Draws rates from the running totals that the console samples.

export const SERIES = ["allowed", "denied", "failed"];

const SPAN_SECONDS = 60;
const PLOT = { left: 44, right: 716, top: 8, bottom: 166 };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

let previous;
let points = [];

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function roundUp(peak) {
  const power = 10 ** Math.floor(Math.log10(peak));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= peak);
}

export function plot(svg, totals) {
  const now = performance.now() / 1000;
  if (previous) {
    // A restart sets the totals back, which is no negative traffic.
    const rate = (name) => Math.max(0, totals[name] - previous.totals[name]) / (now - previous.time);
    points.push({ time: now, rates: SERIES.map(rate) });
  }
  previous = { time: now, totals };
  points = points.filter(({ time }) => now - time <= SPAN_SECONDS);

  const top = roundUp(Math.max(2, ...points.flatMap(({ rates }) => rates)));
  const x = (age) => PLOT.right - ((PLOT.right - PLOT.left) * age) / SPAN_SECONDS;
  const y = (rate) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * rate) / top;

  const grid = [0, top / 2, top].flatMap((rate) => [
    shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(rate), y2: y(rate) }),
    shape("text", { x: PLOT.left - 8, y: y(rate) + 4, "text-anchor": "end" }, compact.format(rate)),
  ]);
  const times = [[SPAN_SECONDS, "start"], [SPAN_SECONDS / 2, "middle"], [0, "end"]].map(([age, anchor]) =>
    shape("text", { x: x(age), y: PLOT.bottom + 18, "text-anchor": anchor }, age ? `${age} s ago` : "now"),
  );
  const start = x(now - (points[0]?.time ?? now));
  const lines = SERIES.flatMap((name, index) => {
    const path = points.map(({ time, rates }) => `${x(now - time)},${y(rates[index])}`).join(" ");
    return [
      shape("polygon", { class: name, points: `${start},${y(0)} ${path} ${x(0)},${y(0)}` }),
      shape("polyline", { class: name, points: path }),
    ];
  });
  svg.replaceChildren(...grid, ...times, ...lines);
}
