// Each action goes to the server, and the page is drawn anew from the state that comes back.

/**
 * @typedef {[left: number, top: number, width: number, height: number]} Region
 * @typedef {{ name: string, label: string, takenFor: string }} Suspect
 * @typedef {{ head: string, headline: string, views: [string, number][], cautions: string[], suspects: Suspect[] }} Result
 * @typedef {{ groups: string[][], labelled: [string, string][], region: Region | null, canUndo: boolean, result: Result | null }} State
 * @typedef {"look" | "undo" | "train" | { region: Region | null } | { move: { names: string[], label: string | null } }} Action
 */

/** A smaller drag is a slip of the hand. */
const SMALLEST_SIDE = 0.03;

/** @type {State} */
let state = { groups: [], labelled: [], region: null, canUndo: false, result: null };
/** In the order first seen, so that their keys stay put. @type {string[]} */
let scenes = [];
/** The frame that a key or a scene's button applies to. @type {string | undefined} */
let chosen;
let trainings = 0;
let isStale = false;
let queue = Promise.resolve();

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [parent]
 */
function find(selector, type, parent = document) {
  const element = parent.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 */
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** @type {(selector: string, text: string) => void} */
const say = (selector, text) => find(selector, HTMLElement).replaceChildren(text);
/** @type {(view: string, name: string, version?: unknown) => string} */
const address = (view, name, version) => `${view}?${new URLSearchParams({ name, version: String(version) })}`;
/** @type {(number: number) => string} */
const inWords = (number) => `${number} frame${number === 1 ? "" : "s"}`;
const allButtons = () => [...document.querySelectorAll("button")].filter((button) => button.dataset.name);

/**
 * One at a time, in the order asked. `decide` runs when its turn comes.
 * @param {() => Action | undefined} decide
 * @param {string} doing
 */
function act(decide, doing) {
  queue = queue.then(async () => {
    const action = decide();
    if (!action) return;
    say("#status", doing);
    say("#error", "");
    document.body.ariaBusy = "true";
    try {
      const reply = await fetch("act", { method: "POST", body: JSON.stringify(action) }).catch(() => undefined);
      if (!reply?.ok) throw new Error((await reply?.text()) ?? "edge-cli has stopped");
      /** @type {State} */
      const next = await reply.json();
      isStale = action === "look" ? isStale : action !== "train";
      trainings += Number(action === "train");
      state = { ...next, result: next.result ?? state.result };
    } catch (error) {
      say("#error", `Not done: ${error instanceof Error ? error.message : error}`);
    }
    draw();
    document.body.ariaBusy = "false";
    if (action === "train") find("#result", HTMLElement).scrollIntoView();
  });
}

/** @type {(names: string[], label: string | null) => void} */
const move = (names, label) => act(() => ({ move: { names, label } }), "Moving…");

/** Moves the chosen frame, and chooses the one after it. @param {string | null} label */
function moveChosen(label) {
  act(() => {
    const [name, order] = [chosen, allButtons().map((button) => button.dataset.name)];
    if (name === undefined) return undefined;
    chosen = order[order.indexOf(name) + 1];
    return { move: { names: [name], label } };
  }, "Moving…");
}

/** @param {string | undefined} name */
function choose(name) {
  chosen = name;
  for (const button of allButtons()) {
    button.ariaPressed = String(button.dataset.name === chosen);
    if (button.dataset.name === chosen) button.focus();
  }
  for (const section of document.querySelectorAll("#groups section, #scenes section")) {
    section.classList.toggle("correcting", section.querySelector('[aria-pressed="true"]') !== null);
  }
  const shown = chosen ?? state.groups[0]?.[0] ?? state.labelled[0]?.[0];
  find("#picker", HTMLElement).hidden = shown === undefined;
  if (shown !== undefined) find("#whole", HTMLImageElement).src = address("whole", shown);
}

/**
 * Its buttons apply to its chosen frame if it has one, and else to all.
 * @param {string} title
 * @param {string[]} names
 * @param {string} [own] The scene that they have.
 */
function section(title, names, own) {
  const part = document.importNode(find("#section", HTMLTemplateElement).content, true);
  /** @param {string} label */
  const give = (label) => move(chosen !== undefined && names.includes(chosen) ? [chosen] : names, label);
  find("h2", HTMLElement, part).textContent = title;
  for (const [at, scene] of scenes.entries()) {
    const textContent = at < 9 ? `${at + 1}\u2002${scene}` : scene;
    const button = make("button", { textContent, onclick: () => give(scene) });
    if (scene !== own) find(".choices", HTMLElement, part).append(button);
  }
  const input = find("input", HTMLInputElement, part);
  find("form", HTMLFormElement, part).addEventListener("submit", (event) => {
    event.preventDefault();
    give(input.value.trim());
  });
  for (const name of names) {
    const button = make("button", { className: "frame", title: name });
    button.dataset.name = name;
    button.addEventListener("click", () => choose(name === chosen ? undefined : name));
    button.append(make("img", { loading: "lazy", alt: name, src: address("thumbnail", name, state.region) }));
    find(".frames", HTMLElement, part).append(button);
  }
  return part;
}

/** @param {Suspect} suspect */
function suspectCard({ name, label, takenFor }) {
  const card = make("figure", {});
  card.append(
    make("img", { loading: "lazy", alt: name, src: address("thumbnail", name, state.region) }),
    make("img", { loading: "lazy", alt: "Its heat map", src: address("heat", name, trainings) }),
    make("figcaption", { textContent: `Labelled ${label}` }),
    make("button", { textContent: `It is ${takenFor}`, onclick: () => move([name], takenFor) }),
  );
  return card;
}

/** @param {Result} result */
function drawResult({ head, headline, views, cautions, suspects }) {
  const counts = views.map(([label, number]) => `${label} ${number}`).join(", ");
  const left = suspects.filter((suspect) => state.labelled.some(([name]) => name === suspect.name));
  say("#headline", headline);
  say("#cautions", cautions.map((caution) => `${caution}.`).join(" "));
  say(
    "#views",
    `Distinct views: ${counts}. The head is ${head}, which a camera that collects here takes up by itself.`,
  );
  find("#suspects", HTMLElement).replaceChildren(...left.map(suspectCard));
  find("#suspects-title", HTMLElement).hidden = left.length === 0;
  find("#result", HTMLElement).hidden = false;
}

/** @param {Region | null} region */
function drawRegion(region) {
  const [box, [left, top, width, height]] = [find("#box", HTMLElement), (region ?? []).map((at) => `${100 * at}%`)];
  Object.assign(box.style, { left, top, width, height });
  box.hidden = find("#all", HTMLElement).hidden = region === null;
}

function draw() {
  const byScene = Map.groupBy(state.labelled, ([, label]) => label);
  scenes = [...new Set([...scenes, ...byScene.keys()])].filter((scene) => byScene.has(scene));
  const ofScene = (/** @type {string} */ scene) => {
    const names = (byScene.get(scene) ?? []).map(([name]) => name);
    return section(`${scene}: ${inWords(names.length)}`, names, scene);
  };
  const ofGroup = (/** @type {string[]} */ names) => section(`${inWords(names.length)} with no label`, names);
  find("#groups", HTMLElement).replaceChildren(...state.groups.map(ofGroup));
  find("#scenes", HTMLElement).replaceChildren(...scenes.map(ofScene));
  find("#undo", HTMLButtonElement).disabled = !state.canUndo;
  if (state.result) drawResult(state.result);
  drawRegion(state.region);
  choose(allButtons().some((button) => button.dataset.name === chosen) ? chosen : undefined);

  const [loose, labelled] = [state.groups.flat().length, state.labelled.length];
  const advice = isStale && state.result ? " Train again to use your changes." : "";
  const empty = "There are no frames here yet. Gather some with: edge-cli watch SOURCE --collect DIR";
  say("#status", loose + labelled > 0 ? `${inWords(labelled)} labelled, and ${loose} to go.${advice}` : empty);
}

/** @param {PointerEvent} start */
function dragRegion(start) {
  const picker = find("#picker", HTMLElement);
  const { x, y, width, height } = picker.getBoundingClientRect();
  /** @type {(from: number, to: number) => [number, number]} */
  const span = (from, to) => {
    const [low, high] = [Math.max(0, Math.min(from, to)), Math.min(1, Math.max(from, to))];
    return [low, high - low];
  };
  /** @type {(end: PointerEvent) => Region} */
  const regionTo = (end) => {
    const [left, across] = span((start.x - x) / width, (end.x - x) / width);
    const [top, down] = span((start.y - y) / height, (end.y - y) / height);
    return [left, top, across, down];
  };
  picker.setPointerCapture(start.pointerId);
  picker.onpointermove = (event) => drawRegion(regionTo(event));
  picker.onpointerup = (event) => {
    picker.onpointermove = picker.onpointerup = null;
    const region = regionTo(event);
    if (Math.min(region[2], region[3]) < SMALLEST_SIDE) drawRegion(state.region);
    else act(() => ({ region }), "Grouping the frames by that region…");
  };
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isUndo = event.key.toLowerCase() === (event.ctrlKey || event.metaKey ? "z" : "u");
  if (event.target instanceof HTMLInputElement || (!isUndo && (event.ctrlKey || event.metaKey || event.altKey))) return;
  const [scene, step] = [scenes[Number(event.key) - 1], { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  const order = allButtons().map((button) => button.dataset.name);
  if (isUndo) act(() => "undo", "Undoing…");
  else if (event.key === "Escape") choose(undefined);
  else if (event.key === "0" || scene !== undefined) moveChosen(scene ?? null);
  else if (step) choose(order[order.indexOf(chosen) + step] ?? chosen);
  else return;
  event.preventDefault();
}

find("#picker", HTMLElement).addEventListener("pointerdown", dragRegion);
find("#all", HTMLElement).addEventListener("click", () => act(() => ({ region: null }), "Grouping the frames…"));
find("#refresh", HTMLElement).addEventListener("click", () => act(() => "look", "Reading the frames…"));
find("#undo", HTMLElement).addEventListener("click", () => act(() => "undo", "Undoing…"));
find("#train", HTMLElement).addEventListener("click", () => act(() => "train", "Training…"));
addEventListener("keydown", onKey);
act(() => "look", "Reading the frames…");
