// People's labels beside a row's scores, and the buttons that correct a statement's verdict.
const WORDS = new Map([[1, "yes"], [0, "no"], [null, "cannot tell"]]);
// Each browser starts with a name of its own, or two people would replace each other's labels.
if (!localStorage.getItem("labeller")) localStorage.setItem("labeller", `guest-${Math.random().toString(36).slice(2, 6)}`);
const labeller = () => control("labeller")?.value.trim() ?? localStorage.getItem("labeller");

function saveLabel(row, metric, more) {
  return ask(`/api/runs/${data.run}/labels`, { row: row.row, metric, labeller: labeller(), ...more });
}

function labelChip(label) {
  return element("p", "small", element("span", "chip strong first", `${label.labeller}: ${WORDS.get(label.passed)}`), label.note && ` ${label.note}`);
}

additions.row = (row, metric) => (row.labels?.[metric] ?? []).filter((label) => !label.statement).map(labelChip);

additions.statement = (view, row, metric, one) => {
  if (typeof one === "string" || !one.text || !row.labels) return view;
  const button = element("button", "link small correct");
  const others = element("span", "small muted");
  const given = () => (row.labels[metric] ?? []).filter((label) => label.statement === one.text);
  const isMine = () => given().some((label) => label.labeller === labeller());
  function draw() {
    button.textContent = isMine() ? "Take back my correction" : one.verdict === "supported" ? "Correct it: not supported" : "Correct it: supported";
    others.textContent = given().map((label) => ` ${label.labeller} says that it is ${label.passed ? "" : "not "}supported.`).join("");
  }
  button.onclick = async () => {
    try {
      const sent = { statement: one.text, passed: one.verdict !== "supported", remove: isMine() };
      row.labels = (await saveLabel(row, metric, sent)).labels;
      draw();
    } catch (error) {
      others.textContent = ` ${error.message}`;
    }
  };
  draw();
  return element("div", "", view, button, others);
};
