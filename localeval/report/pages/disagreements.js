"use strict";
const judge = document.getElementById("judge");

function showChosen() {
  judge.value = new URLSearchParams(location.hash.slice(1)).get("judge") ?? "";
  for (const row of document.querySelectorAll("[data-against]")) {
    row.hidden = Boolean(judge.value) && !JSON.parse(row.dataset.against).includes(judge.value);
  }
}
judge.oninput = () => (location.hash = new URLSearchParams({ judge: judge.value }));
onhashchange = showChosen;
showChosen();
