// What the fleet's search box matches.

import { modes, stateName } from "./format.js";

// "Site: north" and "site = north" both become "site=north".
const plain = (text) =>
  text
    .toLowerCase()
    .replace(/\s*[:=]\s*/g, "=")
    .replace(/\s+/g, " ");

/** A `name=value` must match in full. Any other word may be part of a name, a value or a state. */
export function matches(status, search, categories) {
  const state = stateName(status.concern);
  const named = [...Object.entries(status.labels ?? {}), ["group", status.group], ["state", state]];
  const held = named.filter(([, value]) => value);
  let rest = ` ${plain(search)} `;
  for (const pair of held) rest = rest.replace(` ${plain(pair.join("="))} `, " ");
  const words = [status.asset, ...categories, ...modes(status)];
  const text = [...words, ...held.flatMap(([name, value]) => [`${name}=`, value])].map(plain);
  return rest.split(" ").every((word) => text.some((each) => each.includes(word)));
}
