// The table of functions, the function that is shown, links and keys. Only the drawings of blocks arrive as markup.

/** @typedef {{unit: string, name: string, demangled?: string, change?: string, sizes: number[][], detail?: number}} Row */

/** @type {(selector: string) => HTMLElement} */
const find = (selector) => document.querySelector(selector);
const [overview, ...details] = document.querySelectorAll("script[type='application/json']");
const page = JSON.parse(overview.textContent);
const isPair = page.runs.length > 1;
const MOST_ROWS = 200;

/** What is shown. The address has all of it but the order and the search. */
const state = { order: [...page.functions], found: [], chosen: null, detail: null, stage: "optimize", block: "b0", isGraph: false };

const columns = [
  { title: "Function", value: (it) => it.demangled ?? it.name },
  ...(isPair ? [{ title: "From", value: (it) => it.change }] : []),
  ...["Nodes", "Spills", "Bytes"].map((title, measure) => ({
    title: isPair ? `± ${title}` : title,
    isNumber: true,
    value: (it) => it.sizes.at(-1)[measure] - (isPair ? it.sizes[0][measure] : 0),
  })),
];

/** @type {(column: (typeof columns)[0], row: Row) => HTMLElement} */
function cell(column, row) {
  const value = column.value(row);
  if (!column.isNumber) return element("td", "", value);
  if (!isPair) return element("td", "number", format(value));
  return element("td", `number ${value < 0 ? "less" : value > 0 ? "more" : ""}`, (value > 0 ? "+" : "") + format(value));
}

/** Only the rows around the chosen one are in the document, so that a large run stays quick. */
function fillTable() {
  const wanted = find("#search").value.toLowerCase();
  state.found = state.order.filter((it) => !wanted || [it.name, it.demangled, it.unit].some((text) => text?.toLowerCase().includes(wanted)));
  const start = Math.max(0, state.found.indexOf(state.chosen) - MOST_ROWS / 2);
  const rows = state.found.slice(start, start + MOST_ROWS).map((shown) => {
    const row = element("tr", shown === state.chosen ? "chosen" : "detail" in shown ? "" : "bare", ...columns.map((it) => cell(it, shown)));
    row.title = `${shown.demangled ?? shown.name} in ${shown.unit}`;
    row.onclick = () => choose(shown);
    return row;
  });
  find("#functions tbody").replaceChildren(...rows);
  find("#count").textContent = `${rows.length < state.found.length ? `${rows.length} of ` : ""}${format(state.found.length)}`;
  reveal(find("#functions .scroll"), find("tr.chosen"));
}

/** @type {(pane: HTMLElement, target: Element | null) => void} Scrolls the pane alone, and not the page. */
function reveal(pane, target) {
  const [outer, inner] = [pane, target].map((it) => it?.getBoundingClientRect());
  if (inner && (inner.top < outer.top + 24 || inner.bottom > outer.bottom)) pane.scrollTop += inner.top - outer.top - outer.height / 3;
}

/** @type {(column: (typeof columns)[0]) => HTMLElement} */
function heading(column) {
  const made = element("th", column.isNumber ? "number" : "", column.title);
  made.onclick = () => {
    const descends = made.ariaSort ? made.ariaSort === "ascending" : column.isNumber;
    document.querySelectorAll("th").forEach((other) => (other.ariaSort = null));
    made.ariaSort = descends ? "descending" : "ascending";
    const compare = column.isNumber ? (a, b) => a - b : new Intl.Collator().compare;
    state.order.sort((a, b) => compare(column.value(a), column.value(b)) * (descends ? -1 : 1));
    fillTable();
  };
  return made;
}

/** @type {(text: string, number: number, row: number | null) => HTMLElement} */
function listingLine(text, number, row) {
  const { parts, defines } = parse(text, number === 0);
  const pieces = parts.map((part, index) => {
    if (index % 2 === 0) return part;
    const name = element("span", "", part);
    name.dataset.name = part;
    if (defines(index)) name.dataset.defines = "";
    return name;
  });
  const made = element("div", { "+": "added", "-": "removed" }[text[0]] ?? "", text[0], ...pieces);
  if (row !== null) made.dataset.row = row;
  return made;
}

/** Each line with its notes below it. Notes without a line come first. */
function fillSource() {
  const { source, notes } = state.detail;
  const notesOn = (row) => notes.filter((it) => it.row === row).map((it) => element("p", "", it.message, " ", element("small", "", it.pass)));
  const rows = source.flatMap(([{ file, line }, text], row) => {
    const made = element("div", "", element("i", "", String(line)), text);
    made.dataset.row = row;
    const before = source[row - 1]?.[0];
    const gap = before?.file !== file ? [element("h3", "", file)] : before.line + 1 < line ? [element("div", "", element("i", "", "⋮"))] : [];
    return [...gap, made, ...notesOn(row)];
  });
  const hint = source.length ? [] : [element("h3", "", "Compile with -g to see the source")];
  find("#source").replaceChildren(...hint, ...notesOn(null), ...rows);
  find("#source").hidden = source.length + notes.length === 0;
}

/** @type {(lines: string[]) => string[]} The lines of the block that is followed, as the new side has them. */
function linesOfBlock(lines) {
  const current = lines.filter((text) => text[0] !== "-");
  const start = current.findIndex((text) => text.startsWith(`${state.block}:`, 1)) + 1;
  const end = current.findIndex((text, index) => index >= start && !text.startsWith("  ", 1));
  return current.slice(start, end < 0 ? undefined : end);
}

function showStage() {
  const { panes } = state.detail;
  const pane = panes.find((it) => it.stage === state.stage) ?? panes.at(-1);
  find("#stages").replaceChildren(...panes.map(({ stage }) => {
    const tab = element("button", "", stage);
    Object.assign(tab, { role: "tab", ariaSelected: String(stage === pane.stage), onclick: () => update({ stage }) });
    return tab;
  }));
  find("#graph").ariaPressed = String(state.isGraph);
  find("#blocks").innerHTML = pane.drawing ?? "";
  const lines = state.isGraph
    ? [element("h3", "", `Block ${state.block}; click another on the left`), dataFlow(linesOfBlock(pane.lines))]
    : pane.lines.map((text, number) => listingLine(text, number, pane.rows[number] ?? null));
  find("#listing").replaceChildren(...lines);
  if (state.isGraph) find(`#blocks [data-name="${CSS.escape(state.block)}"]`)?.classList.add("use");
}

/** @type {(changes: Partial<typeof state>) => void} */
function update(changes) {
  Object.assign(state, changes);
  if (state.detail?.panes.length) showStage();
  const { chosen, stage, block, isGraph } = state;
  if (chosen) history.replaceState(null, "", `#${new URLSearchParams({ unit: chosen.unit, function: chosen.name, stage, ...(isGraph && { graph: block }) })}`);
}

/** @type {(chosen: Row | undefined, changes?: Partial<typeof state>) => void} */
function choose(chosen, changes = {}) {
  if (!chosen) return;
  Object.assign(state, { chosen, detail: "detail" in chosen ? JSON.parse(details[chosen.detail].textContent) : null, block: "b0" });
  const absent = state.detail ? "" : ". This page has no listings of it; firn report --function gives them.";
  find("#detail h2").replaceChildren(chosen.demangled ?? chosen.name, " ", element("small", "", `in ${chosen.unit}${absent}`));
  find("#tabs").hidden = find("#panes").hidden = !state.detail;
  if (state.detail) fillSource();
  update(changes);
  fillTable();
}

/** @type {(event: MouseEvent) => void} Marks what belongs to the name or the line that was clicked. */
function follow({ target }) {
  const [name, row] = ["name", "row"].map((key) => target.closest(`[data-${key}]`)?.dataset[key]);
  if (name?.[0] === "b") state.isGraph ? update({ block: name }) : (state.block = name);
  document.querySelectorAll("#panes :is(.use, .followed)").forEach((it) => it.classList.remove("use", "definition", "followed"));
  for (const other of name ? document.querySelectorAll(`#panes [data-name="${CSS.escape(name)}"]`) : []) {
    other.classList.add("use");
    other.classList.toggle("definition", "defines" in other.dataset);
  }
  if (row) document.querySelectorAll(`#panes [data-row="${row}"]`).forEach((it) => it.classList.add("followed"));
  for (const pane of [find("#source"), find("#listing")].filter((it) => !it.contains(target))) {
    reveal(pane, pane.querySelector(".definition") ?? pane.querySelector(".followed"));
  }
}

function openAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const name = wanted.get("function") ?? [...wanted.keys()][0];
  const linked = page.functions.find((it) => it.name === name && it.unit === (wanted.get("unit") ?? it.unit));
  const changes = { stage: wanted.get("stage") ?? state.stage, isGraph: wanted.has("graph"), block: wanted.get("graph") || "b0" };
  choose(linked ?? page.functions.find((it) => "detail" in it) ?? page.functions[0], changes);
}

/** @type {(step: number) => void} */
function stepStage(step) {
  const stages = [...document.querySelectorAll("#stages button")];
  stages[stages.findIndex((it) => it.ariaSelected === "true") + step]?.click();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

/** @type {Record<string, () => void>} */
const keys = {
  j: () => choose(state.found[state.found.indexOf(state.chosen) + 1]),
  k: () => choose(state.found[state.found.indexOf(state.chosen) - 1]),
  h: () => stepStage(-1),
  l: () => stepStage(1),
  g: () => update({ isGraph: !state.isGraph }),
  t: switchTheme,
  "/": () => find("#search").select(),
};

/** @type {(event: KeyboardEvent) => void} */
function press(event) {
  if (event.target === find("#search")) {
    if (event.key === "Enter") choose(state.found[0]);
    if (event.key === "Enter" || event.key === "Escape") find("#search").blur();
  } else if (Object.hasOwn(keys, event.key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    keys[event.key]();
  }
}

function fillOverview() {
  const runRow = ({ name, recipe, units, unfinished, functions }) => {
    const counts = `${format(units)} unit${units === 1 ? "" : "s"}${unfinished ? ` (${format(unfinished)} without an object)` : ""}`;
    return element("tr", "", element("th", "", name), element("td", "", `${counts}, ${format(functions)} functions`), element("td", "", recipe));
  };
  const figures = Object.entries({ size: "Size of text, bytes", spills: "Spills", work: "Work of all passes" });
  find("#runs").append(
    element("div", "card scroll", element("h2", "", "Runs"), element("table", "", ...page.runs.map(runRow))),
    ...figures.map(([key, title]) => course(title, page.runs.map((it) => it.name), page.runs.map((it) => it[key]))),
  );
  find("#charts").append(...page.charts.map(barChart));
  find("#facts").append(...page.facts.map((fact) => element("span", "", fact)));
  find("#omissions").append(page.omissions.join(" "));
  find("#patterns").hidden = page.patterns.length === 0;
  find("#patterns tbody").append(...page.patterns.map(({ pattern, functions, example }) => {
    const row = element("tr", "", element("td", "number", format(functions)), element("td", "", pattern.replace("->", "→")));
    return Object.assign(row, { title: "Show the smallest example", onclick: () => choose(page.functions[example]) });
  }));
}

fillOverview();
find("#functions thead").append(element("tr", "", ...columns.map(heading)));
find("main").hidden = page.functions.length === 0;
find("#search").oninput = fillTable;
find("#panes").onclick = follow;
find("#graph").onclick = keys.g;
find("#theme").onclick = switchTheme;
addEventListener("keydown", press);
addEventListener("hashchange", openAddress);
openAddress();
