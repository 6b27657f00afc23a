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
  const AXES = [
    { start: "left", end: "right", size: "width", overflow: "overflowX", window: "innerWidth" },
    { start: "top", end: "bottom", size: "height", overflow: "overflowY", window: "innerHeight" },
  ];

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

  // A list's own box says little: floats leave it flat, and a carousel's is mostly out of sight.
  function itemsOf(list) {
    const items = [...list.querySelectorAll(ITEM)].filter((item) => item.closest(LIST) === list);
    return items.length ? items : [list];
  }

  function boxesOf(element) {
    const { width, height } = element.getBoundingClientRect();
    return width * height > 0 ? [element] : [...element.children].flatMap(boxesOf);
  }

  // The most that can show at once, through the ancestors that cut off what overflows them.
  function roomFor(element, { size, overflow }) {
    const frame = element.parentElement;
    if (!frame || frame === document.body) return Infinity;
    const cuts = getComputedStyle(frame)[overflow] !== "visible";
    // One with no box, such as `display: contents`, cuts nothing off.
    const room = (cuts && frame.getBoundingClientRect()[size]) || Infinity;
    return Math.min(room, roomFor(frame, { size, overflow }));
  }

  function extent(rects, { start, end }) {
    return Math.max(...rects.map((r) => r[end])) - Math.min(...rects.map((r) => r[start]));
  }

  function isInView(boxes) {
    const css = { opacityProperty: true, visibilityProperty: true };
    const drawn = boxes.filter(({ target }) => target.checkVisibility?.(css) ?? true);
    const wholes = drawn.map((box) => box.boundingClientRect);
    const parts = drawn.map((box) => box.intersectionRect).filter((r) => r.width * r.height > 0);
    if (document.hidden || !parts.length) return false;
    return AXES.every((axis) => {
      // A slit that shows under half of an item is no view of the list.
      const room = Math.max(roomFor(drawn[0].target, axis), wholes[0][axis.size]);
      const most = Math.min(extent(wholes, axis), room, window[axis.window]);
      return extent(parts, axis) >= SEEN_SHARE * most;
    });
  }

  function look(list, state, entries, boxes) {
    const { time } = entries[0];
    if (!isInView(entries.filter((entry) => boxes.has(entry.target)))) inViewSince.delete(list);
    else if (!inViewSince.has(list)) inViewSince.set(list, time);
    if (time - inViewSince.get(list) >= SEEN_MS) {
      state.seen = true;
      state.observer.disconnect();
      send({ token: state.token });
    } else if (entries.some((entry) => entry.isIntersecting)) {
      // No fixed thresholds suit lists of every length, so one that is on screen is measured again.
      watchSoon(list);
    }
  }

  // A new observer first measures all its targets. After that it tells when one comes or goes.
  function watch(list) {
    states.get(list)?.observer?.disconnect();
    const state = stateOf(list);
    if (!state || state.seen) return;
    const items = itemsOf(list);
    const boxes = new Set(items.flatMap(boxesOf));
    let calls = 0;
    state.observer = new IntersectionObserver((entries, observer) => {
      if (observer !== stateOf(list)?.observer) observer.disconnect();
      else if (calls++) watch(list);
      else look(list, state, entries, boxes);
    });
    new Set([list, ...items, ...boxes]).forEach((target) => state.observer.observe(target));
  }

  function watchSoon(list) {
    const state = list && stateOf(list);
    if (!state || state.seen || state.timer) return;
    state.timer = setTimeout(() => {
      state.timer = null;
      watch(list);
    }, LOOK_EVERY_MS);
  }

  function watchAllIn(node) {
    if (node.matches?.(LIST)) watch(node);
    node.querySelectorAll?.(LIST).forEach(watch);
  }

  new MutationObserver((changes) => {
    for (const change of changes) {
      if (change.type === "attributes") watch(change.target);
      change.addedNodes.forEach(watchAllIn);
      // Its items may have changed.
      watchSoon(change.target.closest?.(LIST));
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
