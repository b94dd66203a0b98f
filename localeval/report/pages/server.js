"use strict";
// Asks the viewer's server. A refusal or a lost connection is an error whose message can be shown.
async function ask(address, sent) {
  const options = sent && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(sent) };
  const reply = await fetch(address, options).catch(() => {
    throw new Error("The viewer does not answer. Start `localeval view` again, and then retry.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}
