// Each action goes to the server, and the page is drawn anew from the state that comes back.

/**
 * @typedef {[left: number, top: number, width: number, height: number]} Region
 * @typedef {{ name: string, label: string, takenFor: string }} Suspect
 * @typedef {{ head: string, headline: string, views: [string, number][], cautions: string[], suspects: Suspect[] }} Result
 * @typedef {{ groups: string[][], labelled: [string, string][], scenes: (string | null)[], region: Region | null, canUndo: boolean, result: Result | null }} State
 * @typedef {"look" | "undo" | "train" | { region: Region | null } | { move: { names: string[], label: string | null } }} Action
 */

/** A smaller drag is a slip of the hand. */
const SMALLEST_SIDE = 0.03;

/** @type {State} */
let state = { groups: [], labelled: [], scenes: [], region: null, canUndo: false, result: null };
/** As they were when the head was trained. A renamed scene keeps its place. @type {State["scenes"]} */
let trainedScenes = [];
/** The frame that a key or a scene's button applies to. @type {string | undefined} */
let chosen;
let trainings = 0;
let isStale = false;
let queue = Promise.resolve();
/** The actions that have been asked for, and are not yet shown. */
let pending = 0;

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
 * One at a time, in the order asked.
 * @param {Action} action
 * @param {string} doing
 */
function act(action, doing) {
  pending += 1;
  document.body.ariaBusy = "true";
  queue = queue.then(async () => {
    say("#status", doing);
    say("#error", "");
    try {
      const reply = await fetch("act", { method: "POST", body: JSON.stringify(action) }).catch(() => undefined);
      if (!reply) throw new Error("edge-cli has stopped");
      if (!reply.ok) throw new Error((await reply.json()).error);
      /** @type {State} */
      const next = await reply.json();
      isStale = action === "look" ? isStale : action !== "train";
      trainings += Number(action === "train");
      if (next.result) trainedScenes = next.scenes;
      state = { ...next, result: next.result ?? state.result };
    } catch (error) {
      say("#error", `Not done: ${error instanceof Error ? error.message : error}`);
    }
    draw();
    pending -= 1;
    document.body.ariaBusy = String(pending > 0);
    if (action === "train") find("#result", HTMLElement).scrollIntoView();
  });
}

/**
 * For a button or a form, which may stand for other frames once the pending actions are shown, and so waits for those.
 * @param {string[]} names
 * @param {string} label
 */
function move(names, label) {
  if (pending === 0) act({ move: { names, label } }, "Moving…");
}

/**
 * Moves the frame that is chosen now, however busy the page is, and chooses the one after it.
 * @param {string | null} label
 */
function moveChosen(label) {
  if (chosen === undefined) return;
  const order = allButtons().map((button) => button.dataset.name);
  act({ move: { names: [chosen], label } }, "Moving…");
  choose(order[order.indexOf(chosen) + 1]);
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
  for (const [at, scene] of state.scenes.entries()) {
    if (scene === null || scene === own) continue;
    const textContent = at < 9 ? `${at + 1}\u2002${scene}` : scene;
    const button = make("button", { textContent, onclick: () => give(scene) });
    find(".choices", HTMLElement, part).append(button);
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
  /** @type {Suspect[]} */ const left = [];
  for (const suspect of suspects) {
    const takenFor = state.scenes[trainedScenes.indexOf(suspect.takenFor)];
    if (takenFor && state.labelled.some(([name]) => name === suspect.name)) left.push({ ...suspect, takenFor });
  }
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
  const scenes = state.scenes.filter((scene) => scene !== null);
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
    else act({ region }, "Grouping the frames by that region…");
  };
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isUndo = event.key.toLowerCase() === (event.ctrlKey || event.metaKey ? "z" : "u");
  if (event.target instanceof HTMLInputElement || (!isUndo && (event.ctrlKey || event.metaKey || event.altKey))) return;
  const scene = state.scenes[Number(event.key) - 1];
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  // A key that is held down may move the choice, but changes no more labels.
  if (event.repeat && !step) return;
  const order = allButtons().map((button) => button.dataset.name);
  if (isUndo) act("undo", "Undoing…");
  else if (event.key === "Escape") choose(undefined);
  else if (event.key === "0" || scene) moveChosen(scene ?? null);
  else if (step) choose(order[order.indexOf(chosen) + step] ?? chosen);
  else return;
  event.preventDefault();
}

/**
 * By the second click of a double one, the first has changed what the button under the pointer would do.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreSecondClick, { capture: true });
find("#picker", HTMLElement).addEventListener("pointerdown", dragRegion);
find("#all", HTMLElement).addEventListener("click", () => act({ region: null }, "Grouping the frames…"));
find("#refresh", HTMLElement).addEventListener("click", () => act("look", "Reading the frames…"));
find("#undo", HTMLElement).addEventListener("click", () => act("undo", "Undoing…"));
find("#train", HTMLElement).addEventListener("click", () => act("train", "Training…"));
addEventListener("keydown", onKey);
act("look", "Reading the frames…");
