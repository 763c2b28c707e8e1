// Makes a part of the page equal to a fresh copy, in place. Whatever is in both stays the same element, and so keeps its
// focus, its scroll position, an open menu and whether it is unfolded.

/**
 * What tells an element from its siblings.
 * @param {Node} node
 */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const title = node instanceof HTMLDetailsElement ? node.firstElementChild?.textContent : "";
  const control = node instanceof HTMLLabelElement ? node.firstElementChild?.id : "";
  return node.id || [node.nodeName, node.getAttribute("class"), node instanceof HTMLOptionElement && node.value, title, control].join(" ");
}

/**
 * @param {Node} old
 * @param {Node} fresh It is taken apart.
 */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, [...fresh.childNodes]);
}

/**
 * No child is ever moved, since moving one takes its focus away.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function morphChildren(parent, wanted) {
  /** @type {Map<string, number>} How many more of each key are still ahead in the page than are wanted. */
  const spare = new Map();
  /** @type {(node: Node, change: number) => void} */
  const note = (node, change) => void spare.set(keyOf(node), (spare.get(keyOf(node)) ?? 0) + change);
  const present = [...parent.childNodes];
  for (const node of present) note(node, 1);
  for (const node of wanted) note(node, -1);
  let at = 0;
  for (const node of wanted) {
    const differs = () => at < present.length && keyOf(present[at]) !== keyOf(node);
    while (differs() && (present[at] instanceof Text || (spare.get(keyOf(present[at])) ?? 0) > 0)) {
      note(present[at], -1);
      present[at++].remove();
    }
    if (at < present.length && !differs()) morph(present[at++], node);
    else {
      note(node, 1);
      parent.insertBefore(node, present[at] ?? null);
    }
  }
  for (const node of present.slice(at)) node.remove();
}
