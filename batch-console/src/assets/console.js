// Keeps a page up to date, and copies commands. Everything else works without it.
"use strict";

// The session's path and cookie replace the token, so it need not stay in the address or the history.
const address = new URL(location.href);
if (address.searchParams.has("token")) {
  const prefix = new URL(".", document.currentScript.src).pathname;
  const mount = new URL("..", document.currentScript.src).pathname;
  if (!address.pathname.startsWith(prefix)) address.pathname = prefix + address.pathname.slice(mount.length);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

document.addEventListener("toggle", ({ target }) => {
  if (target.matches(".action[open]")) target.querySelector("input").focus();
}, true);

// Makes `shown` like `fresh` in place, which keeps what is typed, opened, focused or selected.
function patch(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) return shown.replaceWith(fresh);
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const [had, has] = [[...shown.childNodes], [...fresh.childNodes]];
  has.forEach((child, at) => (at < had.length ? patch(had[at], child) : shown.append(child)));
  had.slice(has.length).forEach((child) => child.remove());
}

async function refresh(main) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
  if (response.status === 401) throw new Error("the server has a new token");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector(".message")?.textContent ?? response.statusText);
  document.title = page.title;
  patch(main, page.querySelector("main"));
}

(async () => {
  const [main, stale] = [document.querySelector("main"), document.querySelector("#stale")];
  let seen = new Date();
  while (main.dataset.refresh) {
    await new Promise((wake) => setTimeout(wake, main.dataset.refresh * 1000));
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
    try {
      await refresh(main);
      [seen, stale.hidden] = [new Date(), true];
    } catch (error) {
      const why = error instanceof TypeError ? "the server does not answer" : error.message;
      stale.textContent = `This is how things stood at ${seen.toISOString().slice(11, 19)} UTC: ${why}.`;
      stale.hidden = false;
    }
  }
})();
