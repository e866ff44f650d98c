// The fleet's log.

import { h, hint, update } from "./dom.js";
import { logTable } from "./tables.js";

const LISTED = 200;

export async function logView(visit) {
  const list = h("section.card");
  const draw = (log) =>
    update(
      list,
      hint("Deletions, exports and changes to groups. Each asset also has a log of its own."),
      log.length ? logTable(null, log.slice(0, LISTED)) : h("p", "Nothing so far."),
      log.length > LISTED && hint(`These are the latest ${LISTED}.`),
    );
  await visit.live(() => visit.get("v1/actions"), draw, 5000);
  visit.show("Log", h("h1", "Log"), list);
}
