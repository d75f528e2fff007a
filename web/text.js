/* Figures as text, and elements. A recording's names only ever become text nodes. */

/** @param {number} nanoseconds @param {number} [step] the least difference that must show */
export function durationText(nanoseconds, step) {
  const size = Math.abs(step ? nanoseconds : Number(nanoseconds.toPrecision(3)));
  const digits = String(Math.floor(size)).length, power = Math.min(3, Math.floor((digits - 1) / 3));
  const value = nanoseconds / 1000 ** power;
  const decimals = step ? Math.ceil(3 * power - Math.log10(step) - 1e-9) : 3 - (digits - 3 * power);

  return `${value.toFixed(power ? Math.max(decimals, 0) : 0)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {number} count */
export function countText(count) {
  return count.toLocaleString("en");
}

/**
 * A time, or the weight of samples.
 * @param {number} amount @param {string} event empty for calls
 */
export function amountText(amount, event) {
  return !event || /^(cpu|task)-clock/.test(event) ? durationText(amount) : countText(amount);
}

/** @param {number} part @param {number} whole */
export function shareText(part, whole) {
  return `${(100 * part / (whole || 1)).toFixed(1)}%`;
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);

  made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} className @param {() => void} action @param {(Node | string)[]} children */
export function button(className, action, ...children) {
  return Object.assign(element("button", className, ...children), { onclick: action });
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}
