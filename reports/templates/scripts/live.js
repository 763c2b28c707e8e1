// Asks the viewer, again and again, whether it would now serve something else at this address.

const PAUSE_MS = 2000;
const PATIENCE_MS = 60_000;

/** @param {(page: Document) => unknown} onChange */
export async function follow(onChange) {
  let tag = '"none"';
  for (;;) {
    await pause();
    if (document.hidden) continue;
    try {
      const request = { headers: { "If-None-Match": tag }, signal: AbortSignal.timeout(PATIENCE_MS) };
      const reply = await fetch(location.pathname + location.search, request);
      if (reply.status !== 304) {
        const page = new DOMParser().parseFromString(await reply.text(), "text/html");
        // A proxy answers with a page of its own while the viewer is down.
        if (!page.body.hasAttribute("data-served")) throw new Error("this is not the viewer's page");
        tag = reply.headers.get("ETag") ?? '"none"';
        await onChange(page);
      }
      setOffline(false);
    } catch {
      setOffline(true);
    }
  }
}

/** It ends early when the reader comes back to the page. */
function pause() {
  return new Promise((resolve) => {
    setTimeout(resolve, PAUSE_MS);
    document.onvisibilitychange = resolve;
  });
}

/** @param {boolean} offline */
function setOffline(offline) {
  document.getElementById("offline")?.toggleAttribute("hidden", !offline);
}
