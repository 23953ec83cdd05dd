"use strict";
// What the page draws by itself. Whatever comes from the compiler's input enters the page as a text node.

/** The numbered name of a value, a memory state or a block. */
const NAME = /((?<![\w.$@%])[%mb]\d+(?![\w.$])'?)/;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, String(value)));
  made.append(...children);
  return made;
}

const numbers = [1, 0].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

/** @type {(value: number) => string} */
const format = (value) => numbers[Number(Math.abs(value) >= 100)].format(value);

/** @type {(chart: {title: string, bars: [string, number[]][]}) => HTMLElement} */
function barChart({ title, bars }) {
  const longest = Math.max(...bars.flatMap(([, values]) => values)) || 1;
  const bar = (value) => {
    const made = element("div", "bar");
    made.style.width = `${(100 * value) / longest}%`;
    return made;
  };
  const cells = bars.flatMap(([label, values]) => [
    element("span", "", label),
    element("div", "", ...values.map(bar)),
    element("span", "number", values.map(format).join(" → ")),
  ]);
  return element("div", "card", element("h2", "", title), element("div", "bars", ...cells));
}

/**
 * One figure of the last run, and its course over all of them.
 * @type {(title: string, names: string[], values: number[]) => HTMLElement}
 */
function course(title, names, values) {
  const [first, last] = [values[0], values.at(-1)];
  const card = element("div", "card", element("h2", "", title), element("span", "figure", format(last)));
  if (values.length === 1) return card;
  const change = first ? ` ${last > first ? "+" : ""}${((100 * (last - first)) / first).toFixed(1)}%` : "";
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const points = values.map((value, run) => [6 + (228 * run) / (values.length - 1), high > low ? 40 - (36 * (value - low)) / (high - low) : 22]);
  const dots = points.map(([cx, cy], run) => shape("circle", { cx, cy, r: 3.5 }, shape("title", {}, `${names[run]}: ${format(values[run])}`)));
  const line = shape("svg", { class: "course", viewBox: "0 0 240 44" }, shape("polyline", { points: points.join(" ") }), ...dots);
  card.append(element("span", last < first ? "less" : last > first ? "more" : "", change), line);
  return card;
}

/**
 * A line of a listing in parts: text at even indices, and names at odd ones. A line defines a block's name, the names
 * before its "=", and the memory state after an arrow.
 * @type {(text: string, isHeading: boolean) => {parts: string[], defines: (index: number) => boolean}}
 */
function parse(text, isHeading) {
  const parts = text.slice(1).replace(/ {3,}\[/, "  [").split(NAME);
  const equals = parts.findIndex((part) => part.includes(" = "));
  const isState = (index) => parts[index][0] === "m" && parts[index - 1].endsWith("-> ");
  return { parts, defines: (index) => isHeading || index < equals || (index === 1 && parts[0] === "") || isState(index) };
}

/**
 * The nodes of one block in layers, each below its operands. Values from other blocks are dashed.
 * @type {(lines: string[]) => SVGElement}
 */
function dataFlow(lines) {
  const [CHARACTER, HEIGHT, GAP, LAYER] = [7, 20, 12, 46];
  const [nodes, owners] = [[], new Map()];
  const add = (node) => nodes[nodes.push(node) - 1];
  for (const text of lines) {
    const { parts, defines } = parse(text, false);
    const names = parts.flatMap((name, index) => (index % 2 && name[0] !== "b" ? [{ name, isOwn: defines(index) }] : []));
    const inputs = names.filter((it) => !it.isOwn).map(({ name }) => {
      if (!owners.has(name)) owners.set(name, add({ label: name, name, layer: 0, inputs: [], kind: "outside" }));
      return { from: owners.get(name), isMemory: name[0] === "m" };
    });
    const label = parts.join("").replace(/\s*\[m.*|\s*[{!].*/, "").trim().slice(0, 44);
    const own = names.filter((it) => it.isOwn).map((it) => it.name);
    const layer = 1 + Math.max(0, ...inputs.map((it) => it.from.layer));
    const node = add({ label, name: own[0], layer, inputs, kind: text[0] === "+" ? "added" : "" });
    own.forEach((name) => owners.set(name, node));
  }
  // A value from outside stands right above its first user.
  for (const node of nodes.toReversed()) node.inputs.filter((it) => it.from.kind === "outside").forEach((it) => (it.from.layer = node.layer - 1));
  const centre = (node) => node.x + node.width / 2;
  const ends = [];
  for (const node of nodes.toSorted((a, b) => a.layer - b.layer)) {
    const above = node.inputs.filter((it) => it.from.x !== undefined).map((it) => centre(it.from));
    node.width = CHARACTER * node.label.length + GAP;
    node.x = Math.max(ends[node.layer] ?? GAP, above.reduce((sum, x) => sum + x, 0) / (above.length || 1) - node.width / 2);
    node.y = GAP + node.layer * LAYER;
    ends[node.layer] = node.x + node.width + GAP;
  }
  const edges = nodes.flatMap((node) => node.inputs.map(({ from, isMemory }) => {
    const [x, y, middle] = [centre(from), from.y + HEIGHT, (from.y + HEIGHT + node.y) / 2];
    return shape("path", { class: isMemory ? "memory" : "", d: `M${x} ${y}C${x} ${middle} ${centre(node)} ${middle} ${centre(node)} ${node.y}` });
  }));
  const boxes = nodes.map(({ x, y, width, label, name, kind }) =>
    shape("g", { class: kind, ...(name && { "data-name": name }) }, shape("rect", { x, y, width, height: HEIGHT, rx: 4 }), shape("text", { x: x + GAP / 2, y: y + 14 }, label)));
  return shape("svg", { width: Math.max(0, ...ends.flat()), height: ends.length * LAYER + GAP }, ...edges, ...boxes);
}
