// An area chart of [seconds, value] points. A null value leaves a gap.

const MARGIN = { left: 52, right: 4, top: 10, bottom: 22 };
const SPANS = [60, 120, 300, 600, 900];

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value * 0.9999);
}

function knownRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (point[1] === null) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length > 0);
}

export function drawChart(svg, points, label, leastTop) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const now = points.at(-1)?.[0] ?? 0;
  const span = SPANS.find((seconds) => seconds >= now) ?? SPANS.at(-1);
  const shown = points.filter(([time]) => now - time <= span);
  const top = roundUp(Math.max(leastTop, ...shown.map(([, value]) => value ?? 0)));
  const x = (time) => (right - ((now - time) / span) * (right - left)).toFixed(1);
  const y = (value) => (bottom - (value / top) * (bottom - MARGIN.top)).toFixed(1);

  const shapes = [0, top / 2, top].flatMap((value) => [
    shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 8, y: y(value), dy: 4, "text-anchor": "end" }, label(value)),
  ]);
  for (const [ago, anchor] of [[span, "start"], [span / 2, "middle"], [0, "end"]]) {
    const text = ago === 0 ? "now" : ago < 60 ? `${ago} s ago` : `${ago / 60} min ago`;
    shapes.push(shape("text", { x: x(now - ago), y: height - 4, "text-anchor": anchor }, text));
  }
  for (const run of knownRuns(shown)) {
    const curve = `M${run.map(([time, value]) => `${x(time)},${y(value)}`).join("L")}h0`;
    shapes.push(shape("path", { class: "area", d: `${curve}V${bottom}H${x(run[0][0])}Z` }));
    shapes.push(shape("path", { class: "curve", d: curve }));
  }
  svg.replaceChildren(...shapes);
}
