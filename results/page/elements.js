// Every element is made here, and every string becomes a text node, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const list = (items) => items.length > 0 && html("ul", {}, items.map((x) => html("li", {}, x)));

function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const whole = html("table", {}, row("th", headings), rows.map((cells) => row("td", cells)));
  return html("div", { class: "scroll" }, whole);
}

// The report writes numbers that are not finite as strings.
const size = (x) => (typeof x === "number" ? x : Infinity);

function short(x) {
  if (!Number.isFinite(x)) return x === undefined ? "" : String(x).replace("Infinity", "inf");
  return Math.abs(x) >= 1e5 ? x.toExponential(2) : String(Number(x.toPrecision(3)));
}

const SYMBOLS = { o: "O", lse: "LSE", dq: "dQ", dk: "dK", dv: "dV" };
const isKeySide = (name) => name === "dk" || name === "dv";
