"use strict";
// Whatever comes from the compiler's input enters the page as a text node. Only the drawings are markup.

const page = JSON.parse(document.getElementById("data").textContent);
const isPair = page.runs.length === 2;
const MOST_ROWS = 300;
const NAME = /((?<![\w.$@%])[%mb]\d+(?![\w.$])'?)/;
const find = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  children.forEach((child) => made.append(child));
  return made;
}

const format = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 });

function chart({ title, bars }) {
  const longest = Math.max(...bars.flatMap(([, values]) => values)) || 1;
  const bar = (value, run) => {
    const made = element("div", "bar");
    made.style.width = `${(100 * value) / longest}%`;
    made.title = page.runs[run];
    return made;
  };
  const cells = bars.flatMap(([label, values]) => [
    element("span", "", label),
    element("div", "", ...values.map(bar)),
    element("span", "number", values.map(format).join(" → ")),
  ]);
  return element("div", "", element("h2", "", title), element("div", "bars", ...cells));
}

const columns = [
  { title: "Function", value: (it) => it.demangled ?? it.name },
  { title: "Unit", value: (it) => it.unit },
  ...(isPair ? [{ title: "Differs from", value: (it) => it.change }] : []),
  ...["Nodes", "Spills", "Bytes"].flatMap((title, measure) => [
    { title, isNumber: true, value: (it) => it.sizes.at(-1)[measure] },
    ...(isPair ? [{ title: "±", isNumber: true, isDelta: true, value: (it) => it.sizes[1][measure] - it.sizes[0][measure] }] : []),
  ]),
];
let order = [...page.functions];
let chosen = null;

function cell(column, shown) {
  const value = column.value(shown);
  if (!column.isDelta) return element("td", column.isNumber ? "number" : "", value.toLocaleString("en"));
  const text = value.toLocaleString("en", { signDisplay: "exceptZero" });
  return element("td", `number ${value < 0 ? "less" : value > 0 ? "more" : ""}`, text);
}

function fillTable() {
  const wanted = find("#search").value.toLowerCase();
  const found = order.filter((it) => [it.name, it.demangled, it.unit].some((text) => text?.toLowerCase().includes(wanted)));
  const rows = found.slice(0, MOST_ROWS).map((shown) => {
    const row = element("tr", shown === chosen ? "chosen" : shown.panes.length ? "" : "bare", ...columns.map((it) => cell(it, shown)));
    row.onclick = () => choose(shown);
    return row;
  });
  find("#functions tbody").replaceChildren(...rows);
  find("#count").textContent = rows.length < found.length ? `the first ${rows.length} of ${found.length}` : found.length;
}

function heading(column) {
  const made = element("th", column.isNumber ? "number" : "", column.title);
  made.onclick = () => {
    const descends = made.ariaSort ? made.ariaSort === "ascending" : column.isNumber;
    document.querySelectorAll("th").forEach((other) => (other.ariaSort = null));
    made.ariaSort = descends ? "descending" : "ascending";
    const compare = column.isNumber ? (a, b) => a - b : new Intl.Collator().compare;
    order.sort((a, b) => compare(column.value(a), column.value(b)) * (descends ? -1 : 1));
    fillTable();
  };
  return made;
}

// A line defines a block's name, the names before its "=", and the memory state after an arrow.
function line(text, number) {
  const parts = text.slice(1).replace(/ {3,}\[/, "  [").split(NAME);
  const equals = parts.findIndex((part) => part.includes(" = "));
  const pieces = parts.map((part, index) => {
    if (index % 2 === 0) return part;
    const name = element("span", "", part);
    name.dataset.name = part;
    const isLabel = index === 1 && parts[0] === "";
    const isState = part[0] === "m" && parts[index - 1].endsWith("-> ");
    if (number === 0 || index < equals || isLabel || isState) name.dataset.defines = "";
    return name;
  });
  return element("div", { "+": "added", "-": "removed" }[text[0]] ?? "", text[0], ...pieces);
}

function highlight(pane, clicked) {
  pane.querySelectorAll(".use").forEach((it) => it.classList.remove("use", "definition"));
  if (!clicked) return;
  for (const other of pane.querySelectorAll(`[data-name="${CSS.escape(clicked.dataset.name)}"]`)) {
    other.classList.add("use");
    other.classList.toggle("definition", "defines" in other.dataset);
  }
  if (clicked.tagName === "g") pane.querySelector(".lines").scrollTop = pane.querySelector(".definition")?.offsetTop;
}

function pane({ stage, lines, drawing }) {
  const picture = element("div", "drawing");
  picture.innerHTML = drawing ?? "Too many blocks to draw.";
  const listing = element("div", "lines");
  lines.forEach((text, number) => listing.append(line(text, number)));
  const made = element("div", "pane", element("h3", "", stage), element("div", "", picture, listing));
  made.onclick = (event) => highlight(made, event.target.closest("[data-name]"));
  return made;
}

function choose(shown) {
  chosen = shown;
  const hint = isPair ? "" : "Green is new in that stage. ";
  find("#detail h2").replaceChildren(shown.demangled ?? shown.name, " ", element("small", "", `in ${shown.unit}. ${hint}Click a value or a block to follow it.`));
  const absent = "This page has no listings of it; firn report --function gives them.";
  find("#stages").replaceChildren(...(shown.panes.length ? shown.panes.map(pane) : [absent]));
  history.replaceState(null, "", `#${encodeURIComponent(shown.name)}`);
  fillTable();
}

function patternRow({ pattern, functions, example }) {
  const row = element("tr", "", element("td", "number", format(functions)), element("td", "", pattern.replace("->", "→")));
  row.title = "Show the smallest example";
  row.onclick = () => choose(page.functions[example]);
  return row;
}

find("#facts").append(...page.facts.map((fact) => element("span", "", fact)));
find("#charts").append(...page.charts.map(chart));
find("#omissions").append(page.omissions.join(" "));
find("#patterns tbody").append(...page.patterns.map(patternRow));
find("#patterns").hidden = page.patterns.length === 0;
find("#functions thead").append(element("tr", "", ...columns.map(heading)));
find("#search").oninput = fillTable;
const linked = page.functions.find((it) => `#${encodeURIComponent(it.name)}` === location.hash);
const first = linked ?? page.functions.find((it) => it.panes.length);
find("#detail").hidden = page.functions.length === 0;
if (first) choose(first);
else fillTable();
