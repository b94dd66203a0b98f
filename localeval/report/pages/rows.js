"use strict";
// One row in full. Text only ever enters the page as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const TONES = new Map([["supported", "good"], ["contradicted", "bad"], ["not_stated", "unsure"]]);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

const scrolling = (made) => Object.assign(made, { tabIndex: 0 }); // So that a keyboard can scroll it.
const control = (id) => document.getElementById(id);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const figure = (value) => (Number.isInteger(value) ? String(value) : value.toFixed(2));
const scoreOf = (row, name) => (row && row.scores && Object.hasOwn(row.scores, name) ? row.scores[name] : undefined);

function statementsOf(score) {
  const listed = score.details.statements;
  return Array.isArray(listed) ? listed.filter((one) => typeof one === "string" || TONES.has(one?.verdict)) : [];
}

// Where the metric's range puts a value: 0 is the worst, 1 the best.
function merit(name, value) {
  if (value == null || !data.metrics[name].bounds) return null;
  const { bounds, higher } = data.metrics[name];
  const share = (value - bounds[0]) / (bounds[1] - bounds[0]);
  return higher ? share : 1 - share;
}

function scoreChip(name, score) {
  if (score.value == null) {
    const category = score.details.value;
    return element("span", `chip ${score.status === "failed" ? "bad" : ""}`, category == null ? score.status : asText(category));
  }
  const share = merit(name, score.value);
  const tone = share == null ? "" : share >= 0.7 ? "good" : share >= 0.4 ? "unsure" : "bad";
  return element("span", `chip figure ${tone}`, figure(score.value));
}

// Offsets count code points, as Python does.
function marked(text, passages, wrap = (part) => element("mark", "", part)) {
  const characters = Array.from(text);
  const parts = [];
  let done = 0;
  for (const { start, end, reason } of passages.sort((one, other) => one.start - other.start)) {
    if (end <= done) continue;
    parts.push(characters.slice(done, start).join(""), wrap(characters.slice(Math.max(start, done), end).join(""), reason));
    done = end;
  }
  return [...parts, characters.slice(done).join("")];
}

// The response, with what the metrics set aside in grey.
function responseView(text, scores) {
  const parts = scores.map(([, score]) => score.details.set_aside).filter(Array.isArray)
    .reduce((most, found) => (found.length > most.length ? found : most), []);
  return marked(text, parts.filter((one) => Number.isInteger(one?.start)), (part, reason) =>
    Object.assign(element("span", "set-aside", part), { title: `Not judged: ${reason}` }));
}

function turnView({ role, text, judged }, scores) {
  return scrolling(element("div", `turn ${role}${judged ? " judged" : ""}`,
    element("span", "aside", judged ? `${role} · judged` : role), ...(judged ? responseView(text, scores) : [text])));
}

function traceView(call, total) {
  if (typeof call === "string") return element("p", "muted", call);
  const bar = element("i");
  bar.style.left = `${Math.min(99, (100 * call.start) / total)}%`;
  bar.style.width = `${Math.min(100, Math.max(1, (100 * call.seconds) / total))}%`;
  const time = call.seconds < 1 ? `${(1000 * call.seconds).toFixed(1)} ms` : `${call.seconds.toFixed(2)} s`;
  const head = element("span", "call", element("span", call.error ? "alarm" : "", call.name),
    element("span", "range series0", bar), element("span", "muted figure", time));
  const facts = element("dl", "small");
  for (const key of ["inputs", "outputs", "error"]) {
    if (call[key] != null) facts.append(element("dt", "", key), scrolling(element("dd", "code", asText(call[key]))));
  }
  return element("div", "trace", facts.childElementCount ? element("details", "", element("summary", "", head), facts) : head,
    ...call.calls.map((inner) => traceView(inner, total)),
    call.calls_left_out > 0 && element("p", "muted", `${call.calls_left_out} more calls were not recorded.`));
}

// The viewer adds its buttons for labels through these.
const additions = { statement: (view) => view, row: () => [] };

function rowView(row, title) {
  const scores = Object.entries(row.scores ?? {});
  const contexts = element("div");
  function highlight(statements) {
    const passages = statements.map((one) => one.passage).filter(Boolean);
    contexts.replaceChildren(...(row.retrieved_contexts ?? []).map((text, index) =>
      scrolling(element("p", "context", ...marked(text, passages.filter((passage) => passage.context === index))))));
  }
  const everything = scores.flatMap(([, score]) => statementsOf(score));
  highlight(everything);

  function statementView(one) {
    if (typeof one === "string") return element("p", "muted", one);
    const verdict = `${one.side} · ${one.verdict.replace("_", " ")}`;
    const view = element(one.passage ? "button" : "div", `statement ${TONES.get(one.verdict)}`,
      element("span", "verdict", typeof one.probability === "number" ? `${verdict} · ${one.probability.toFixed(2)}` : verdict),
      one.text, one.reason && element("span", "aside", one.reason),
      one.unread_characters && element("span", "aside",
        `${one.unread_characters.toLocaleString("en")} characters of the evidence were not read; --max-evidence reads more.`),
      one.passage && element("span", "aside", `Context ${one.passage.context}: “${one.passage.text}”`));
    if (one.passage) {
      view.onclick = () => {
        const chosen = !view.classList.contains("chosen");
        view.closest(".side").querySelectorAll(".chosen").forEach((other) => other.classList.remove("chosen"));
        view.classList.toggle("chosen", chosen);
        highlight(chosen ? [one] : everything);
        if (chosen) contexts.querySelector("mark")?.scrollIntoView({ block: "nearest" });
      };
    }
    return view;
  }

  const texts = element("dl");
  const said = row.turns ? [] : [["Question", row.user_input], ["Response", row.response]];
  const fields = [...said, ["Error", row.error],
    ...(row.references ?? []).map((text) => ["Reference", text]), ...(row.expected_calls ?? []).map((text) => ["Expected call", text]),
    ["Retrieved ids", row.retrieved_context_ids?.join(", ")], ["Relevant ids", row.reference_context_ids && JSON.stringify(row.reference_context_ids)],
    ["Likely cause", data.causes[row.diagnosis]], ["Id", row.id]];
  for (const [label, text] of fields) {
    const parts = label === "Response" && text ? responseView(asText(text), scores) : [asText(text)];
    if (text) texts.append(element("dt", "", label), element("dd", "", ...parts));
  }
  const view = element("div", "side", title && element("h3", "muted", title),
    ...(row.turns ?? []).map((turn) => turnView(turn, scores)), texts);
  for (const [name, score] of scores) {
    const why = score.details.explanation ?? score.details.reason;
    view.append(element("h3", "", name, Object.hasOwn(data.metrics, name) ? scoreChip(name, score) : ` ${score.value ?? score.status}`));
    if (why) view.append(element("p", "muted small", asText(why)));
    view.append(...additions.row(row, name), ...statementsOf(score).map((one) => additions.statement(statementView(one), row, name, one)));
  }
  if (contexts.childElementCount) view.append(element("h3", "", "Retrieved contexts"), contexts);
  if (row.trace) view.append(element("h3", "", "Trace"), traceView(row.trace, row.trace.seconds || 1));
  return view;
}

function detailView(row) {
  const sides = row.base ? [rowView(row.base, data.names[0]), rowView(row, data.names[1])] : [rowView(row)];
  return element("div", "sides", ...sides);
}
