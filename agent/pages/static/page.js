// A page is whole as the agent sends it. This keeps it current, and gives its charts a cursor.

import { keepCursor } from "./cursor.js";

const HIDDEN_MS = 60000; // Out of view, only the tab's title is kept true.
const TIMEOUT_MS = 10000;
const { name, refresh: seconds } = document.body.dataset;

const keyOf = (node) => node.id || node.dataset?.key;

/** Changes only what differs, so that the focus, a selection and an open table all stay. */
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const attribute of node.getAttributeNames()) {
    if (attribute !== "open" && !fresh.hasAttribute(attribute)) node.removeAttribute(attribute);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const unused = new Set(node.childNodes);
  const pairs = [...fresh.childNodes].map((child) => {
    const twin = [...unused].find((old) => old.nodeName === child.nodeName && keyOf(old) === keyOf(child));
    unused.delete(twin);
    return [twin, child];
  });
  for (const old of unused) old.remove();
  pairs.forEach(([twin, child], place) => {
    if (twin) morph(twin, child);
    if (node.childNodes[place] !== (twin ?? child)) node.insertBefore(twin ?? child, node.childNodes[place] ?? null);
  });
}

async function get(path) {
  // fetch refuses an address with a password in it, which a relative one would inherit.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

async function renew() {
  const fresh = new DOMParser().parseFromString(await get(""), "text/html");
  const focused = document.activeElement;
  document.title = fresh.title;
  morph(document.body, fresh.body);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // It was moved.
  keepCursor();
}

let timer;
async function refresh() {
  clearTimeout(timer);
  try {
    if (!document.hidden) await renew();
    else if (document.getElementById("verdict")) document.title = await get("title");
  } catch (error) {
    const notice = document.getElementById("unreachable");
    notice.textContent = `The agent does not answer (${error.message}). What is shown is out of date.`;
    notice.hidden = false;
    document.body.classList.add("stale");
    document.title = `No answer · ${name}`;
  }
  clearTimeout(timer);
  if (document.body.dataset.refresh) timer = setTimeout(refresh, document.hidden ? HIDDEN_MS : 1000 * seconds);
}

if (seconds) {
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, 1000 * seconds);
}
