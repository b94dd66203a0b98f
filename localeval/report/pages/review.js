// The review of a dataset's examples. All the decisions on a page are saved together, as one version.
const form = document.getElementById("review");
const [save, report] = ["save", "status"].map((id) => document.getElementById(id));

function decisions() {
  return [...form.querySelectorAll(".example")].flatMap((example) => {
    const chosen = example.querySelector(":checked");
    const edits = [...example.querySelectorAll("textarea")].filter((box) => box.value !== box.defaultValue)
      .map((box) => ({ ...box.dataset, text: box.value }));
    example.classList.toggle("rejected", chosen?.value === "reject");
    return chosen && (edits.length || !chosen.defaultChecked) ? [{ id: example.dataset.id, decision: chosen.value, edits }] : [];
  });
}

form.oninput = (event) => {
  if (event.target.matches("textarea")) event.target.closest(".example").querySelector("[value=accept]").checked = true;
  const count = decisions().length;
  save.disabled = !count;
  report.textContent = `Not yet saved: ${count}`;
  onbeforeunload = count ? (leaving) => leaving.preventDefault() : null;
};

form.onsubmit = async (event) => {
  event.preventDefault();
  try {
    await ask(form.dataset.address, { version: Number(form.dataset.version), decisions: decisions() });
    onbeforeunload = null;
    location.assign(`?page=${new URLSearchParams(location.search).get("page") ?? 0}`);
  } catch (error) {
    report.textContent = error.message;
  }
};
