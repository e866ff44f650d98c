// Building and updating elements. Text always goes in as text: nothing here parses markup.

import { focusMark, restoreFocus } from "./focus.js";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("a.primary", { href }, "Open")`. Attributes are optional; false and null are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Gives `parent` these children, changing only what differs, so focus and selection survive. */
export function update(parent, ...children) {
  const mark = focusMark(parent);
  patch(parent, h("div", ...present(children)));
  if (mark) restoreFocus(parent, mark);
}

function patch(old, wanted) {
  const children = [...wanted.childNodes];
  while (old.childNodes.length > children.length) old.lastChild.remove();
  children.forEach((child, place) => {
    const existing = old.childNodes[place];
    if (!existing) old.append(child);
    else if (existing.nodeName !== child.nodeName) existing.replaceWith(child);
    else if (child instanceof Text) existing.data === child.data || (existing.data = child.data);
    else {
      for (const name of existing.getAttributeNames())
        child.hasAttribute(name) || existing.removeAttribute(name);
      for (const { name, value } of child.attributes) {
        if (existing.getAttribute(name) !== value) existing.setAttribute(name, value);
      }
      existing.onclick = child.onclick;
      patch(existing, child);
    }
  });
}

export const hint = (...text) => h("p.hint", ...text);
export const card = (title, ...children) => h("section.card", h("h2", title), ...children);
export const button = (label, onclick, kind = "") =>
  h(`button${kind}`, { type: "button", onclick }, label);

/** Each fact is `[name, value, hint]`. */
export function facts(...list) {
  const fact = ([name, value, more]) =>
    h("div", h("dt", name), h("dd", value), more && h("dd.hint", more));
  return h("dl.facts", list.filter(Boolean).map(fact));
}

/** Each column is `[name, cell(row), class]`. With more than four, it is a list on a narrow screen. */
export function table(rows, columns, wide = columns.length > 4) {
  const cells = (row) =>
    columns.map(([name, cell, kind]) => h("td", { class: kind, "data-name": name }, cell(row)));
  return h(
    wide ? "table.wide" : "table",
    h(
      "thead",
      h(
        "tr",
        columns.map(([name, , kind]) => h("th", { class: kind, scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", cells(row))),
    ),
  );
}

const ROWS_AT_ONCE = 100;

/** A table that shows more of its rows on request. */
export function longTable(columns) {
  const element = h("div.stack");
  let most = ROWS_AT_ONCE;
  function draw(rows) {
    const more = () => {
      most += ROWS_AT_ONCE;
      draw(rows);
    };
    const shown = `${most.toLocaleString("en")} of ${rows.length.toLocaleString("en")} shown`;
    update(
      element,
      rows.length > 0 && table(rows.slice(0, most), columns),
      rows.length > most && h("div.row", button("Show more", more), hint(shown)),
    );
  }
  return { element, draw, shorten: () => (most = ROWS_AT_ONCE) };
}

export function tabs(label, links) {
  const tab = ([name, href]) =>
    h("a", { href, "aria-current": href === location.hash && "page" }, name);
  return h("nav.tabs", { "aria-label": label }, links.map(tab));
}

let fading;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => element.replaceChildren(), 6000);
}
