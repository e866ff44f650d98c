// What was typed in a form and not yet sent. It outlives the form, until the tab is reloaded.

const drafts = new Map();

const controls = (form) => form.querySelectorAll("input:not([type=password]), select, textarea");
const property = (control) => ({ checkbox: "checked", file: "files" })[control.type] ?? "value";
const label = (control) => control.closest(".field").querySelector("label").textContent;

/** Fills `form` from its draft and keeps that up to date. Gives a function that discards it. */
export function keepDraft(form, name) {
  const key = `${location.hash} ${name}`;
  for (const control of controls(form)) {
    if (drafts.get(key)?.has(label(control)))
      control[property(control)] = drafts.get(key).get(label(control));
  }
  form.addEventListener("input", ({ target }) => {
    if (![...controls(form)].includes(target)) return;
    drafts.set(key, (drafts.get(key) ?? new Map()).set(label(target), target[property(target)]));
  });
  return () => drafts.delete(key);
}

export const forgetDrafts = () => drafts.clear();
