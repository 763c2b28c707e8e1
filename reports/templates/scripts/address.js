// All that a page shows follows from what stands after the `#` of its address.

/** @param {string} name */
export function setting(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
}

/**
 * This address with `changes`, where an empty value removes a setting.
 * @param {Record<string, string | number>} changes
 */
export function address(changes) {
  const settings = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") settings.delete(name);
    else settings.set(name, String(value));
  }
  settings.sort();
  return `#${settings}`;
}
