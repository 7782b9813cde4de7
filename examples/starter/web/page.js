// Finds the page's elements, and sets their text.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [kind]
 */
export function $(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * Players choose their own names, so what is shown is always text, and never HTML.
 * @param {string} selector
 * @param {string} text
 */
export function write(selector, text) {
  const element = $(selector);
  if (element.textContent !== text) element.textContent = text;
}
