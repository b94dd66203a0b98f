// The table: search, filter, sort and pages. All of its state is in the address, so Back and links work.
const PAGE_ROWS = 50;
const TYPING_MS = 250;
const names = Object.keys(data.metrics);
const DEFAULTS = { q: "", metric: "", filter: "all", sort: "", down: "", page: "0", row: "" };
const stateNow = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

function gain(row, name) {
  const [before, after] = [row.base, row].map((side) => scoreOf(side, name)?.value);
  return before == null || after == null ? 0 : (after - before) * (data.metrics[name].higher ? 1 : -1);
}

const filters = new Map([
  ["all", ["All rows", () => true]],
  ["low", ["Low scores", (row, name) => (merit(name, scoreOf(row, name)?.value) ?? 1) < 0.7]],
  ["failed", ["Failed", (row, name) => Boolean(row.error) || scoreOf(row, name)?.status === "failed"]],
  ["skipped", ["Skipped", (row, name) => scoreOf(row, name)?.status === "skipped"]],
]);
if (data.rows?.some((row) => row.base)) {
  filters.set("worse", ["Got worse", (row, name) => gain(row, name) < -1e-9]);
  filters.set("better", ["Got better", (row, name) => gain(row, name) > 1e-9]);
}
for (const cause of data.diagnosed) filters.set(cause, [`Cause: ${data.causes[cause]}`, (row) => row.diagnosis === cause]);

function scoreCell(row, name) {
  const score = scoreOf(row, name);
  const changed = Math.abs(gain(row, name)) > 1e-9;
  return [changed && element("span", "muted small", `${figure(scoreOf(row.base, name).value)} →`), score && scoreChip(name, score)];
}

const textSort = (name) => (data.rows ? name : null); // The store sorts by scores alone.
const columns = [
  { title: "Row", sort: "", key: (row) => row.row, cell: (row) => [element("button", "link", String(row.row))] },
  { title: "Question", sort: textSort(" question"), className: "text", key: (row) => row.user_input ?? row.id, cell: (row) => [row.user_input ?? row.id] },
  { title: "Response", sort: textSort(" response"), className: "text", key: (row) => row.response, cell: (row) => [row.error ?? row.response] },
  ...names.map((name) => ({ title: name, sort: name, className: "score", key: (row) => scoreOf(row, name)?.value, cell: (row) => scoreCell(row, name) })),
];

function searchable(row) {
  const statements = Object.values(row.scores ?? {}).flatMap(statementsOf).map((one) => one.text);
  const texts = [row.id, row.user_input, row.response, row.error, row.references, row.retrieved_contexts, statements];
  return (row.searchable ??= texts.flat().join("\n").toLowerCase());
}

function findHere(state) {
  const words = state.q.toLowerCase().split(/\s+/).filter(Boolean);
  const metrics = names.includes(state.metric) ? [state.metric] : names.length ? names : [undefined];
  const passes = (filters.get(state.filter) ?? filters.get("all"))[1];
  const { key } = columns.find((column) => column.sort === state.sort) ?? columns[0];
  const rows = data.rows
    .filter((row) => metrics.some((name) => passes(row, name)) && words.every((word) => searchable(row).includes(word)))
    .sort((one, other) => {
      const [a, b] = [key(one), key(other)];
      return a == null || b == null ? (a == null) - (b == null) : (state.down ? -1 : 1) * (a < b ? -1 : a > b ? 1 : 0);
    });
  return { total: rows.length, rows: rows.slice(state.page * PAGE_ROWS, (Number(state.page) + 1) * PAGE_ROWS) };
}

function go(changes, replace = false) {
  const state = Object.entries({ ...stateNow(), page: "0", row: "", ...changes });
  const address = `#${new URLSearchParams(state.filter(([key, value]) => key in DEFAULTS && String(value) !== DEFAULTS[key]))}`;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  return show();
}

function lineOf(row) {
  const cells = columns.map((column) => element("td", column.className, ...column.cell(row)));
  cells.forEach((cell, index) => (cell.dataset.title = columns[index].title));
  const line = Object.assign(element("tr", "line", ...cells), { row });
  line.onclick = () => go({ page: stateNow().page, row: line.classList.contains("open") ? "" : row.row });
  return line;
}

function openRow(number) {
  control("rows").querySelector(".detail")?.remove();
  for (const line of control("rows").querySelectorAll(".line")) {
    const isOpen = line.classList.toggle("open", String(line.row.row) === number);
    line.querySelector("button").ariaExpanded = String(isOpen);
    if (!isOpen) continue;
    line.after(element("tr", "detail", Object.assign(element("td", "", detailView(line.row)), { colSpan: columns.length })));
    line.nextElementSibling.scrollIntoView({ block: "nearest" });
    line.scrollIntoView({ block: "nearest" });
  }
}

function counted(first, found) {
  const count = (value) => value.toLocaleString("en");
  const sample = data.rows && data.rows.length < data.total ? ` in this sample of ${count(data.rows.length)} of the ${count(data.total)} rows` : "";
  return found.rows.length ? `${count(first + 1)}–${count(first + found.rows.length)} of ${count(found.total)}${sample}` : `No row matches${sample}.`;
}

let listed = null; // The state that the table shows, or is waiting for.
async function show() {
  const { row, ...state } = stateNow();
  if (control("search").value !== state.q) control("search").value = state.q;
  for (const id of ["metric", "filter"]) control(id).value = state[id];
  const query = String(new URLSearchParams(Object.keys(DEFAULTS).filter((key) => key !== "row").map((key) => [key, state[key]])));
  if (query !== listed) {
    listed = query;
    control("rows").ariaBusy = "true";
    const found = data.rows ? findHere(state) : await ask(`/api/runs/${data.run}/rows?${query}`).catch((error) => ({ error }));
    if (query !== listed) return;
    control("rows").ariaBusy = "false";
    control("rows").tBodies[0].replaceChildren(...(found.rows ?? []).map(lineOf));
    const first = state.page * PAGE_ROWS;
    control("count").textContent = found.error?.message ?? counted(first, found);
    control("previous").disabled = first === 0;
    control("next").disabled = !(first + PAGE_ROWS < found.total);
    columns.forEach((column, index) => {
      headers[index].ariaSort = column.sort !== state.sort ? "none" : state.down ? "descending" : "ascending";
    });
  }
  openRow(stateNow().row);
}

const headers = columns.map((column) => {
  if (column.sort === null) return element("th", `${column.className} fixed`, column.title);
  const header = element("th", column.className, element("button", "link", column.title));
  header.onclick = () => go({ sort: column.sort, down: stateNow().sort === column.sort && !stateNow().down ? "1" : "" });
  return header;
});
control("rows").tHead.append(element("tr", "", ...headers));
control("metric").append(new Option("Any metric", ""), ...names.map((name) => new Option(name, name)));
control("filter").append(...[...filters].map(([value, [title]]) => new Option(title, value)));
for (const id of ["metric", "filter"]) control(id).oninput = () => go({ [id]: control(id).value });
let typing;
control("search").oninput = () => {
  // One search is one step in the history, however many letters it took.
  const search = () => go({ q: control("search").value }, Boolean(stateNow().q) && !stateNow().row);
  clearTimeout(typing);
  if (data.rows) search();
  else typing = setTimeout(search, TYPING_MS);
};
control("previous").onclick = () => go({ page: Number(stateNow().page) - 1 });
control("next").onclick = () => go({ page: Number(stateNow().page) + 1 });
for (const button of document.querySelectorAll("[data-filter]")) {
  button.onclick = () => {
    go({ filter: button.dataset.filter });
    control("search").scrollIntoView();
  };
}
document.querySelector("[href='#glossary']").onclick = (event) => {
  event.preventDefault(); // It would replace the table's state in the address.
  control("glossary").scrollIntoView();
};
onpopstate = show;
show();
