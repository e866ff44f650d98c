// Keeping the keyboard on the same control while the elements around it are redrawn.

const identity = (element) =>
  element.matches("a, button")
    ? [element.nodeName, element.dataset.key ?? element.href ?? element.textContent].join(" ")
    : null;

/** What identifies the focused link or button, if it is inside `parent`. */
export const focusMark = (parent) =>
  parent.contains(document.activeElement) ? identity(document.activeElement) : null;

/** If that control has gone, `parent` takes the focus, so that Enter cannot press another. */
export function restoreFocus(parent, mark) {
  if (identity(document.activeElement) === mark) return;
  const found = [...parent.querySelectorAll("a, button")].find((each) => identity(each) === mark);
  if (!found) parent.tabIndex = -1;
  (found ?? parent).focus({ preventScroll: true });
}
