// Keeps a slip of the hand from labelling a run that nobody read.

/** Longer than the gap within a double click, and shorter than it takes to read a run. */
const READING_MS = 600;

export function guardLabels() {
  // Without its own address, Back would lead to whichever run is next by then.
  const own = document.getElementById("labelling")?.dataset.address;
  if (own) history.replaceState(null, "", own);
  const getReady = () => document.body.toggleAttribute("data-ready", true);
  setTimeout(getReady, READING_MS);
  // The key for undoing is no part of a double click, so it need not wait.
  addEventListener("keydown", ({ key }) => key === "u" && getReady(), { capture: true });
  addEventListener("submit", (event) => {
    const labels = event.target instanceof HTMLFormElement && event.target.method === "post";
    if (labels && !document.body.hasAttribute("data-ready")) event.preventDefault();
  });
}
