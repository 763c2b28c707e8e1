// Keeps a served page current, for as long as a part of it is marked `data-live`.

const PAUSE_MS = 2000;

/** @param {() => void} onChange */
export async function follow(onChange) {
  /** @type {(page: Document) => Map<string, string>} */
  const partsOf = (page) => new Map([...page.querySelectorAll("[data-part]")].map((part) => [part.id, part.outerHTML]));
  let shown;
  while (document.querySelector("[data-live]")) {
    shown ??= partsOf(document);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    // A viewer that is stopped or restarting leaves the page as it is.
    const reply = document.hidden ? null : await fetch(location.pathname + location.search).catch(() => null);
    if (!reply?.ok) continue;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = partsOf(page);
    for (const [id, markup] of fresh) {
      const [old, part] = [document.getElementById(id), page.getElementById(id)];
      if (old && part && shown.get(id) !== markup) renew(old, part);
    }
    if ([...fresh].join() !== [...shown].join()) onChange();
    shown = fresh;
  }
}

/**
 * Keeps what the reader has unfolded, and the link they are on.
 * @param {HTMLElement} old
 * @param {HTMLElement} part
 */
function renew(old, part) {
  const open = [...old.querySelectorAll("details[open] > summary")].map((summary) => summary.textContent);
  const focused = old.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  for (const details of part.querySelectorAll("details")) {
    details.open = open.includes(details.firstElementChild?.textContent ?? "");
  }
  old.toggleAttribute("data-live", part.hasAttribute("data-live"));
  old.replaceChildren(...part.childNodes);
  [...old.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}
