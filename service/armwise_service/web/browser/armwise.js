// Armwise: reports the lists that are seen on this page, and the clicks on their items.
//
//   <ul data-armwise-token="TOKEN"> <li data-armwise-item="ID">...</li> </ul>
(() => {
  "use strict";

  const LIST = "[data-armwise-token]";
  const ITEM = "[data-armwise-item]";
  const SEEN_SHARE = 0.5;
  const SEEN_MS = 1000;
  const LOOK_EVERY_MS = 200;
  const LONGEST_WAIT_MS = 60000;
  const TRIES_WITHOUT_REPLY = 6;
  const SMALL_BODY = 4096;

  const endpoint = new URL("events", document.currentScript.src);
  // Plain text needs no preflight. The header tells a service behind a proxy what Host cannot.
  const headers = endpoint.origin === location.origin ? { "Armwise-Same-Origin": "1" } : {};

  // Sending

  const retries = new Set();

  async function send(message, attempt = 1) {
    const body = JSON.stringify(message);
    // Requests that outlive the page share 64 KiB, so a long list leaves that room to its clicks.
    const keepalive = "item" in message || body.length < SMALL_BODY || attempt > 1;
    const options = { method: "POST", body, headers, keepalive, credentials: "omit" };
    const reply = await fetch(endpoint, options).catch(() => null);
    const said = await reply?.text().catch(() => "");
    if (reply?.ok) return;
    // No reply may mean a content blocker or an origin that is not named, which will not pass.
    const mayPass = reply
      ? reply.status >= 500 || reply.status === 408 || reply.status === 429
      : attempt < TRIES_WITHOUT_REPLY;
    if (!mayPass) return console.warn("Armwise did not take an event:", said ?? "no reply");
    const retry = () => retries.delete(retry) && send(message, attempt + 1);
    retries.add(retry);
    setTimeout(retry, Math.min(500 * 2 ** attempt, LONGEST_WAIT_MS) * (1 + Math.random() / 2));
  }

  // Lists

  const states = new WeakMap();
  // The start of each list's unbroken time in view.
  let inViewSince = new WeakMap();

  // What is known of a list, which starts afresh when its element gets another token.
  function stateOf(list) {
    const token = list.getAttribute("data-armwise-token")?.trim() ?? "";
    // Templates print a null token as nothing, or as a word such as None.
    if (token.length < 32) return null;
    if (states.get(list)?.token !== token) {
      states.set(list, { token, seen: false, clicked: new Set() });
      inViewSince.delete(list);
    }
    return states.get(list);
  }

  function isInView({ target, boundingClientRect: whole, intersectionRect: part }) {
    return (
      !document.hidden &&
      part.width * part.height > 0 &&
      part.width >= SEEN_SHARE * Math.min(whole.width, innerWidth) &&
      part.height >= SEEN_SHARE * Math.min(whole.height, innerHeight) &&
      (target.checkVisibility?.({ opacityProperty: true, visibilityProperty: true }) ?? true)
    );
  }

  function look(entry) {
    const list = entry.target;
    const state = stateOf(list);
    if (!state || state.seen) return viewport.unobserve(list);
    if (!isInView(entry)) inViewSince.delete(list);
    else if (!inViewSince.has(list)) inViewSince.set(list, entry.time);
    if (entry.time - inViewSince.get(list) >= SEEN_MS) {
      state.seen = true;
      viewport.unobserve(list);
      send({ token: state.token });
    } else if (entry.isIntersecting) {
      // No fixed thresholds suit lists of every length, so one that is on screen is measured again.
      clearTimeout(state.timer);
      state.timer = setTimeout(watch, LOOK_EVERY_MS, list);
    }
  }

  const viewport = new IntersectionObserver((entries) => entries.forEach(look));

  // Observing anew always gives a fresh measurement.
  function watch(list) {
    viewport.unobserve(list);
    viewport.observe(list);
  }

  function watchAllIn(node) {
    if (node.matches?.(LIST)) watch(node);
    node.querySelectorAll?.(LIST).forEach(watch);
  }

  new MutationObserver((changes) => {
    for (const change of changes) {
      if (change.type === "attributes") watch(change.target);
      else change.addedNodes.forEach(watchAllIn);
    }
  }).observe(document, { childList: true, subtree: true, attributeFilter: ["data-armwise-token"] });
  watchAllIn(document);

  // Clicks

  function onClick(event) {
    if (event.type === "auxclick" && event.button !== 1) return;
    const element = event.target.closest?.(ITEM);
    const list = element?.closest(LIST);
    const state = list && stateOf(list);
    const item = element?.getAttribute("data-armwise-item");
    if (!state || state.clicked.has(item)) return;
    state.clicked.add(item);
    send({ token: state.token, item });
  }

  // While capturing, so that the page's own handlers cannot keep a click from getting here.
  addEventListener("click", onClick, true);
  addEventListener("auxclick", onClick, true);

  // A page that is hidden or left may never run again. If it comes back, the second starts over.
  function onVisibilityChange() {
    inViewSince = new WeakMap();
    [...retries].forEach((retry) => retry());
  }

  document.addEventListener("visibilitychange", onVisibilityChange);
  addEventListener("pagehide", onVisibilityChange);
})();
