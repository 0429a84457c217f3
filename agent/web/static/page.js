// What the pages share. Outside text reaches the document only as text nodes, never as markup.

const REFRESH_MS = 5000;
const SVG = "http://www.w3.org/2000/svg";

export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Leaves content that has not changed alone, so that a selection in it survives. */
export function fill(id, ...children) {
  const element = document.getElementById(id);
  const fresh = element.cloneNode();
  fresh.append(...children.flat().filter(Boolean));
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
  return element;
}

/** Three significant digits, in the unit that ends the feature's name. */
export function amount(value, name = "") {
  if (value === null) return "–";
  const short = (number) => String(Number(number.toPrecision(3)));
  const isShare = name.endsWith("_ratio") && !name.includes("_per_");
  if (isShare) return `${Number(short(Math.round(value * 1e4) / 100))}%`;
  if (name.endsWith("_seconds")) return Math.abs(value) < 1 ? `${short(value * 1000)} ms` : `${short(value)} s`;
  const power = Math.min(4, Math.max(0, Math.floor(Math.log10(Math.abs(short(value)) || 1) / 3)));
  const [number, prefix] = [short(Math.round((value / 1000 ** power) * 1e4) / 1e4), ["", "k", "M", "G", "T"][power]];
  const rate = name.endsWith("_per_second") ? "/s" : "";
  return /_bytes(_per_second)?$/.test(name) ? `${number} ${prefix}B${rate}` : `${number}${prefix}${rate}`;
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const parts = [[86400, "d", Infinity], [3600, "h", 24], [60, "m", 60], [1, "s", 60]]
    .map(([size, unit, wrap]) => [Math.floor(whole / size) % wrap, unit]);
  const first = parts.findIndex(([count]) => count);
  return parts.slice(first, first + 2).filter(([count]) => count).map((part) => part.join("")).join(" ") || "0s";
}

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
}

/** Renders the document at `path` again and again, but only while the page is in view. */
export function follow(path, render) {
  const notice = document.getElementById("unreachable");
  let timer;
  async function refresh() {
    clearTimeout(timer);
    if (document.hidden) return;
    try {
      // fetch refuses an address with a password in it, which a relative one would inherit.
      const url = new URL(path, location.origin + location.pathname);
      const response = await fetch(url, { signal: AbortSignal.timeout(2 * REFRESH_MS) });
      if (!response.ok) throw new Error(response.statusText);
      render(await response.json());
      notice.hidden = true;
    } catch (error) {
      notice.textContent = `The agent does not answer (${error.message}). What is shown is out of date.`;
      notice.hidden = false;
    }
    document.body.classList.toggle("stale", !notice.hidden);
    clearTimeout(timer);
    timer = setTimeout(refresh, REFRESH_MS);
  }
  document.addEventListener("visibilitychange", refresh);
  refresh();
}
