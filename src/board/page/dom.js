// DOM helpers. A string always becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** Control characters, and those that reorder text. */
const UNSAFE_CHARACTERS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;
const CHINESE_LANGUAGE_TAG = navigator.languages.find((tag) => tag.startsWith("zh")) ?? "zh-Hans";

/**
 * The same Han character is drawn differently in Chinese, Japanese and Korean.
 * @param {string} text
 */
export function detectLanguage(text) {
  if (/[\p{sc=Hiragana}\p{sc=Katakana}]/u.test(text)) return "ja";
  if (/\p{sc=Hangul}/u.test(text)) return "ko";
  return /\p{sc=Han}/u.test(text) ? CHINESE_LANGUAGE_TAG : null;
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
function appendChildren(element, children) {
  for (const child of children.flat()) {
    if (typeof child === "string") {
      const language = detectLanguage(child);
      if (language && !element.hasAttribute("lang")) element.setAttribute("lang", language);
      element.append(
        child.replace(
          UNSAFE_CHARACTERS,
          (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
        ),
      );
    } else if (child) {
      element.append(child);
    }
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {...(Child | Child[])} children
 */
export function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  setAttributes(
    element,
    typeof attributes === "string" ? { class: attributes || null } : attributes,
  );
  appendChildren(element, children);
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Element} children
 */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

/**
 * @param {Attributes} attributes
 * @param {() => void} onClick
 * @param {...(Child | Child[])} children
 */
export function createButton(attributes, onClick, ...children) {
  const element = createElement("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Replaces an element's content. The focus stays on whatever has the same `data-key`.
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function replaceContent(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.getAttribute("data-key");
  element.replaceChildren();
  appendChildren(element, children);
  const focusTarget = key ? element.querySelector(`[data-key="${CSS.escape(key)}"]`) : focused;
  if (focusTarget instanceof HTMLElement) focusTarget.focus({ preventScroll: true });
}

/** @param {string} id */
export function getElementById(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
