// Blues are inside the bound, and reds outside it.
const HEAT = ["#eef4fa", "#d3e3f3", "#a9c9e8", "#74a9d8", "#fdc086", "#f58a4b", "#dc4232", "#99101c", "#6a1fa3"];

const canvas = (width, height, label, ...children) =>
  svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, children);

const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

const legend = (entries) =>
  html("p", { class: "legend" }, entries.map(([colour, text]) =>
    html("span", {}, html("i", { style: `background: ${colour}` }), text)));

function heatLegend(levels) {
  const names = [...levels.map((top) => `≤ ${top}`), `> ${levels.at(-1)}`, "not finite"];
  return legend(names.map((name, n) => [HEAT[n], name]));
}

// Kernels' tiles are powers of two, so the edges of the smallest that is not crowded are drawn.
function tileFor(rows) {
  let tile = rows <= 64 ? 16 : 64;
  while (rows / tile > 10) tile *= 2;
  return tile;
}

function heatMap(result, tensor) {
  const { heat } = tensor;
  const [left, top, width, height] = [30, 4, 290, 110];
  const x = (row) => left + (width * Math.min(row, heat.rows)) / heat.rows;
  const y = (column) => top + (height * Math.min(column, heat.columns)) / heat.columns;
  const cells = heat.cells.flatMap((line, i) => [...line].map((level, j) => {
    const [row, column] = [i * heat.row_step, j * heat.column_step];
    return svg("rect", {
      x: x(row), y: y(column), fill: HEAT[level], "data-level": level, "shape-rendering": "crispEdges",
      width: x(row + heat.row_step) - x(row), height: y(column + heat.column_step) - y(column),
    });
  }));

  // A sample's rows are not evenly spaced, so they get their own numbers and no edges.
  const sample = result.sampled_rows;
  const tile = tileFor(heat.rows);
  const marks = [];
  for (let row = 0; row < heat.rows; row += tile) {
    if (row > 0 && !sample) {
      const line = { x1: x(row), x2: x(row), y1: top, y2: top + height + 4 };
      marks.push(svg("line", { stroke: "white", ...line }), svg("line", { class: "edge", ...line }));
    }
    if (row === 0 || heat.rows < 1000 || (row / tile) % 2 === 0) {
      marks.push(label(x(row), top + height + 15, "middle", sample ? sample[row] : row));
    }
  }
  const what = `${heat.rows} ${isKeySide(tensor.name) ? "keys" : "rows"}`;
  const title = `${SYMBOLS[tensor.name]}, batch ${heat.batch}, head ${heat.head}`;
  const edges = heat.rows > tile ? `, tile edges every ${tile}` : "";
  return html("figure", { class: "heat" },
    html("figcaption", {}, `${title}: ${what}${sample ? " of the sample" : edges}`),
    canvas(left + width + 16, top + height + 20, `Error over bound in ${title}`, cells, marks,
      label(left - 4, top + 9, "end", "d0"), label(left - 4, top + height, "end", `d${heat.columns - 1}`)));
}

// A point for each case: the worst error of one tensor, against the length of its sums.
function lengthChart(cases, name) {
  const points = cases.flatMap((result) => {
    const tensor = result.tensors.find((t) => t.name === name && t.sight !== "no-bound");
    const length = isKeySide(name) ? result.problem.queries : result.problem.keys;
    return tensor ? [{ result, length: Math.max(length, 1), ratio: size(tensor.worst_ratio) }] : [];
  });
  if (points.length === 0) return null;

  const [left, top, width, height] = [46, 8, 285, 140];
  const lowest = -3;
  const highest = points.some((p) => p.ratio > 10) ? 3 : 1;
  const octaves = Math.ceil(Math.log2(points.reduce((most, p) => Math.max(most, p.length), 16)));
  const x = (length) => left + (width * Math.log2(length)) / octaves;
  const y = (ratio) => {
    const decade = Math.min(Math.max(Math.log10(ratio), lowest), highest);
    return top + (height * (highest - decade)) / (highest - lowest);
  };
  const axes = [];
  for (let decade = lowest; decade <= highest; ++decade) {
    const ratio = Number(`1e${decade}`);
    const sign = { [lowest]: "≤", [highest]: "≥" }[decade] ?? "";
    axes.push(
      svg("line", { class: decade === 0 ? "limit" : "grid", x1: left, x2: left + width, y1: y(ratio), y2: y(ratio) }),
      label(left - 6, y(ratio) + 4, "end", sign + ratio));
  }
  for (let octave = 0; octave <= octaves; octave += octaves > 13 ? 4 : 2) {
    axes.push(label(x(2 ** octave), top + height + 17, "middle", 2 ** octave));
  }
  const dots = points.map(({ result, length, ratio }) =>
    svg("circle", { cx: x(length), cy: y(ratio), r: 2.5, opacity: 0.6, fill: `var(--${result.problem.dtype})` },
      svg("title", {}, `${result.id}: ${short(ratio)}`)));
  const title = `${SYMBOLS[name]}, against ${isKeySide(name) ? "queries" : "keys"}`;
  return html("figure", { class: "length" }, html("figcaption", {}, title),
    canvas(left + width + 20, top + height + 22, title, axes, dots));
}
