// The table: search, filter, sort and pages.
const PAGE_ROWS = 50;
const names = Object.keys(data.metrics);
const control = (id) => document.getElementById(id);
const state = { column: 0, direction: 1, page: 0 };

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
if (data.rows.some((row) => row.base)) {
  filters.set("worse", ["Got worse", (row, name) => gain(row, name) < -1e-9]);
  filters.set("better", ["Got better", (row, name) => gain(row, name) > 1e-9]);
}
for (const [cause, words] of Object.entries(data.causes)) {
  if (data.rows.some((row) => row.diagnosis === cause)) filters.set(cause, [`Cause: ${words}`, (row) => row.diagnosis === cause]);
}

function scoreCell(row, name) {
  const score = scoreOf(row, name);
  const changed = Math.abs(gain(row, name)) > 1e-9;
  return [changed && element("span", "muted small", `${figure(scoreOf(row.base, name).value)} →`), score && scoreChip(name, score)];
}

const columns = [
  { title: "Row", key: (row) => row.row, cell: (row) => [element("button", "link", String(row.row))] },
  { title: "Question", className: "text", key: (row) => row.user_input ?? row.id, cell: (row) => [row.user_input ?? row.id] },
  { title: "Response", className: "text", key: (row) => row.response, cell: (row) => [row.error ?? row.response] },
  ...names.map((name) => ({ title: name, className: "score", key: (row) => scoreOf(row, name)?.value, cell: (row) => scoreCell(row, name) })),
];

function searchable(row) {
  const statements = Object.values(row.scores ?? {}).flatMap(statementsOf).map((one) => one.text);
  const texts = [row.id, row.user_input, row.response, row.error, row.references, row.retrieved_contexts, statements];
  return (row.searchable ??= texts.flat().join("\n").toLowerCase());
}

function chosenRows() {
  const wanted = control("search").value.trim().toLowerCase();
  const metrics = control("metric").selectedIndex > 0 ? [control("metric").value] : names.length ? names : [undefined];
  const passes = filters.get(control("filter").value)[1];
  const key = columns[state.column].key;
  return data.rows
    .filter((row) => metrics.some((name) => passes(row, name)) && (!wanted || searchable(row).includes(wanted)))
    .sort((one, other) => {
      const [a, b] = [key(one), key(other)];
      return a == null || b == null ? (a == null) - (b == null) : state.direction * (a < b ? -1 : a > b ? 1 : 0);
    });
}

function lineOf(row) {
  const line = element("tr", "line", ...columns.map((column) => element("td", column.className, ...column.cell(row))));
  line.onclick = () => {
    if (!line.classList.toggle("open")) return line.nextElementSibling.remove();
    const cell = element("td", "", detailView(row));
    cell.colSpan = columns.length;
    line.after(element("tr", "detail", cell));
  };
  return line;
}

function show(page) {
  const rows = chosenRows();
  const first = (state.page = page) * PAGE_ROWS;
  const last = Math.min(rows.length, first + PAGE_ROWS);
  control("rows").tBodies[0].replaceChildren(...rows.slice(first, last).map(lineOf));
  control("count").textContent = rows.length ? `${first + 1}–${last} of ${rows.length.toLocaleString("en")}` : "No row matches.";
  control("previous").disabled = page === 0;
  control("next").disabled = last === rows.length;
  headers.forEach((header, index) => {
    header.ariaSort = index !== state.column ? "none" : state.direction > 0 ? "ascending" : "descending";
  });
}

const headers = columns.map((column, index) => {
  const header = element("th", column.className, element("button", "link", column.title));
  header.onclick = () => {
    state.direction = state.column === index ? -state.direction : 1;
    state.column = index;
    show(0);
  };
  return header;
});
control("rows").tHead.append(element("tr", "", ...headers));
control("metric").append(new Option("Any metric"), ...names.map((name) => new Option(name, name)));
control("filter").append(...[...filters].map(([value, [title]]) => new Option(title, value)));
for (const id of ["search", "metric", "filter"]) control(id).oninput = () => show(0);
control("previous").onclick = () => show(state.page - 1);
control("next").onclick = () => show(state.page + 1);
for (const button of document.querySelectorAll("[data-filter]")) {
  button.onclick = () => {
    control("filter").value = filters.has(button.dataset.filter) ? button.dataset.filter : "all";
    show(0);
    control("search").scrollIntoView();
  };
}
show(0);
