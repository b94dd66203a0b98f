// The list of runs: the choice of those to compare, and the progress of unfinished ones.
const POLL_MS = 2000;
const shown = JSON.parse(document.getElementById("data").textContent);
const ticked = () => document.querySelectorAll("[name=run]:checked").length;
const compare = document.getElementById("compare");
if (compare) onpageshow = document.getElementById("choice").onchange = () => void (compare.disabled = ticked() < 2);

async function poll() {
  const now = await ask("/api/progress").catch(() => null);
  for (const cell of now ? document.querySelectorAll("[data-unfinished]") : []) {
    const run = now.unfinished[cell.dataset.unfinished] ?? { rows: 1, expected: 1, text: "Finished" };
    cell.querySelector("span").textContent = run.text;
    const bar = cell.querySelector("progress");
    if (!(bar.hidden = !run.expected)) bar.value = run.rows / run.expected;
  }
  // A new or finished run is shown at once, unless that would lose what the reader is doing.
  if (now && now.state !== shown.state && !ticked() && document.activeElement === document.body) location.reload();
  setTimeout(poll, POLL_MS);
}
poll();
