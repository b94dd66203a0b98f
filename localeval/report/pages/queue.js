// The labelling page. The server sends a row's verdict only once it has been labelled.
const done = [];
let current = null;
let busy = false;
control("labeller").value = localStorage.getItem("labeller");

function present(row, note = "") {
  current = row;
  control("row").replaceChildren(row ? rowView(row) : element("p", "plain", "You have labelled every row of this queue."));
  control("row").dataset.row = row?.row ?? "";
  control("note").value = note;
  for (const id of ["yes", "no", "unsure", "note"]) control(id).disabled = !row;
  control("undo").disabled = !done.length;
  control("row").focus({ preventScroll: true });
  scrollTo(0, 0);
}

const address = (path) => `/api/runs/${data.run}/${path}?${new URLSearchParams({ metric: data.metric, queue: data.queue, labeller: labeller() })}`;

let asked = 0;
async function showAgreement() {
  const turn = ++asked;
  const found = await ask(address("agreement")).catch((error) => ({ lines: [error.message] }));
  if (turn === asked) control("agreement").replaceChildren(...found.lines.map((line, index) => element("p", index ? "muted small" : "", line)));
}

// A key that is pressed while a label is on its way would land on a row that nobody has read.
async function alone(work) {
  if (busy) return;
  busy = true;
  control("row").ariaBusy = "true";
  try {
    await work();
    control("problem").hidden = true;
  } catch (error) {
    Object.assign(control("problem"), { textContent: error.message, hidden: false });
  }
  busy = false;
  control("row").ariaBusy = "false";
  showAgreement();
}

const next = async () => present((await ask(address("next"))).row);

const give = (passed) => current && alone(async () => {
  const note = control("note").value;
  const row = await saveLabel(current, data.metric, { passed, note, drawn: data.queue });
  done.push({ row: current, note, replaced: row.replaced });
  const { user_input, scores, labels } = row;
  control("revealed").replaceChildren(element("p", "strong", row.comparison), rowView({ row: row.row, user_input, labels, scores }));
  control("last").hidden = false;
  await next();
});

const undo = () => done.length && alone(async () => {
  const { row, note, replaced } = done.at(-1);
  await saveLabel(row, data.metric, { remove: true });
  if (replaced) await saveLabel(row, data.metric, replaced);
  done.pop();
  control("last").hidden = true;
  present(row, note);
});

const actions = { yes: () => give(true), no: () => give(false), unsure: () => give(null), undo };
const keys = new Map([["y", actions.yes], ["n", actions.no], ["s", actions.unsure], ["u", undo], ["t", () => control("note").focus()]]);
for (const [id, action] of Object.entries(actions)) control(id).onclick = action;
document.onkeydown = (event) => {
  if (event.target.matches("input, select")) {
    if (event.target.matches("input") && ["Enter", "Escape"].includes(event.key)) {
      event.preventDefault();
      control("row").focus({ preventScroll: true });
    }
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || event.repeat) && keys.has(event.key.toLowerCase())) {
    event.preventDefault();
    keys.get(event.key.toLowerCase())();
  }
};
control("labeller").onchange = () => alone(async () => {
  const guest = localStorage.getItem("labeller");
  if (!labeller()) control("labeller").value = guest;
  // What was labelled before a name was given is the same person's.
  if (/^guest-\w+$/.test(guest)) await ask("/api/guest", { guest, labeller: labeller() });
  localStorage.setItem("labeller", labeller());
  done.length = 0;
  control("last").hidden = true;
  present(current, control("note").value);
});
alone(next);
