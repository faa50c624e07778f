// Puts the page together, and answers its controls.

const FRAME_MILLISECONDS = 250;
const KEY_TURN = 20; // Pixels of dragging that an arrow key stands for.

const panels = scene.frames[0].panels.map(() => ({
  caption: make("div", { className: "caption" }),
  view: shape("svg", { class: "view", role: "img", "aria-label": "The scan in three dimensions" }),
}));
const switches = scene.layerNames[0].map((_, layer) => {
  const input = make("input", { type: "checkbox", name: "layer", value: layer, checked: true });
  input.oninput = () => {
    chosen.hidden[input.checked ? "delete" : "add"](layer);
    redraw();
  };
  return { input, key: make("span", { className: "group" }), label: make("label", {}) };
});

let request = 0;
function redraw() {
  request ||= requestAnimationFrame(() => {
    request = 0;
    pointCanvas?.draw(panels);
    panels.forEach(({ view }, index) => drawMarks(view, chosen.frame.panels[index]));
  });
}

// After any choice that changes more than the camera.
function update() {
  panels.forEach((each, index) => {
    Object.assign(each, paint(chosen.frame.panels[index]));
    each.caption.replaceChildren(...captionOf(chosen.frame.panels[index], index));
  });
  switches.forEach(({ key, label }, layer) => {
    label.hidden = !listedLayers().includes(layer);
    key.replaceChildren(...layerKey(layer), layerName(layer));
  });
  for (const [id, text] of Object.entries(factsOfFrame())) element(id).textContent = text;
  element("legend").replaceChildren(...legend());
  element("open").parentElement.hidden = !showsLabels();
  showThreshold();
  showSpot();
  unpoint();
}

function showThreshold() {
  const own = chosen.frame.panels.flatMap(({ slider }) => (slider ? [slider.threshold] : []));
  const thresholds = new Set(chosen.hundredths === null ? own : [chosen.hundredths / 100]);
  const moved = chosen.frame.panels.filter(isMoved);
  element("threshold").value = chosen.hundredths ?? Math.round(100 * own[0]);
  // A threshold in a method's own name would overrule the option.
  const named = chosen.frame.panels.find(({ name, slider }) => slider && THRESHOLD.test(name));
  const option = named ? `-m ${withThreshold(named.name, [...thresholds])}` : `--threshold ${[...thresholds]}`;
  element("option").textContent = thresholds.size === 1 ? option : "thresholds differ";
  element("reset").style.visibility = chosen.hundredths === null ? "hidden" : "";
  element("roughly").hidden = !element("panels").textContent.includes("≈");
  element("stale").hidden = !moved.some(({ boxes }) => boxes.length || scene.spots.length);
}

function showSpot() {
  const { spot } = chosen;
  element("spot").hidden = !spot;
  element("spot").firstChild.textContent = spot ? `Marked for ${chosen.frame.panels[spot.panel].name}: ${spotText(spot)}.` : "";
}

function showFrame(index) {
  element("frame").value = index;
  chosen.frame = scene.frames[element("frame").valueAsNumber];
  decoded.clear();
  update();
}

function point(index, { clientX, clientY }) {
  const { view, layers } = panels[index];
  const picked = pick(view, layers, clientX, clientY);
  if (picked === null) return unpoint();
  const tip = element("tip");
  [chosen.point, tip.hidden] = [picked, false];
  tip.replaceChildren(...factsOfPoint(picked, chosen.frame.panels[index], layers[picked]));
  const beside = (at, size, room) => `${Math.max(at + 16 + size < room ? at + 16 : at - 16 - size, 0)}px`;
  tip.style.left = beside(clientX, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = beside(clientY, tip.offsetHeight, innerHeight);
  redraw();
}

function unpoint() {
  [chosen.point, element("tip").hidden] = [null, true];
  redraw();
}

function listen({ view }, index) {
  view.onpointerdown = (event) => {
    view.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, event);
    point(index, event); // A finger cannot hover.
  };
  view.onpointermove = (event) => {
    if (!pressed.has(event.pointerId)) return point(index, event);
    drag(view, event);
    if (Math.hypot(event.movementX, event.movementY) > 1 || event.pointerType !== "touch") unpoint();
    redraw();
  };
  view.onpointerup = view.onpointercancel = (event) => pressed.delete(event.pointerId);
  view.onpointerleave = (event) => event.pointerType === "touch" || unpoint();
  view.oncontextmenu = (event) => event.preventDefault();
  view.onwheel = (event) => {
    event.preventDefault();
    zoom(lens(view), event.clientX, event.clientY, Math.exp(Math.max(-100, Math.min(event.deltaY, 100)) / 600));
    unpoint();
  };
}

// A control keeps the arrow keys only if the keyboard led to it.
let isTabbing = true;

function press(event) {
  isTabbing ||= event.key === "Tab";
  const [right, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [0, 0];
  if ((isTabbing && event.target.matches("select, [type=range]")) || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.shiftKey && (right || down)) orbit(KEY_TURN * right, KEY_TURN * down);
  else if (right) showFrame(element("frame").valueAsNumber + right);
  else return;
  event.preventDefault();
  if (!isTabbing) event.target.blur();
  unpoint();
}

let player = 0;
function playOrPause() {
  const advance = () => showFrame((element("frame").valueAsNumber + 1) % scene.frames.length);
  player = player ? clearInterval(player) : setInterval(advance, FRAME_MILLISECONDS);
  element("play").textContent = player ? "Pause" : "Play";
}

function listSpots() {
  const groups = chosen.frame.panels.map(({ name }) => make("optgroup", { label: name }));
  scene.spots.forEach((spot, index) => groups[spot.panel].append(make("option", { value: index }, spotText(spot))));
  element("spots").append(...groups.filter((group) => group.firstChild));
  element("spots").oninput = ({ target }) => {
    chosen.spot = scene.spots[target.value];
    target.value = ""; // Or else it could not be chosen again.
    if (!chosen.spot) return update();
    if (player) playOrPause();
    flyTo(chosen.spot);
    showFrame(chosen.spot.frame);
    panels[chosen.spot.panel].view.scrollIntoView({ block: "center" });
  };
}

function choose(choices) {
  Object.assign(chosen, choices);
  update();
}

element("panels").append(...panels.map(({ caption, view }) => make("section", {}, caption, view)));
panels.forEach(listen);
switches.forEach(({ input, key, label }) => label.append(input, key));
element("layers").prepend(...[...new Set(scene.frames.flatMap(({ layers }) => layers[1]))].map((layer) => switches[layer].label));
listSpots();
element("views").onclick = ({ target }) => {
  Object.assign(camera, VIEWS[target.value]);
  redraw();
};
element("colouring").oninput = ({ target }) => choose({ colouring: scene.colourings[target.selectedIndex] });
element("threshold").oninput = ({ target }) => choose({ hundredths: target.valueAsNumber });
element("reset").onclick = () => choose({ hundredths: null });
element("frame").oninput = ({ target }) => showFrame(target.valueAsNumber);
element("play").onclick = playOrPause;
element("again").onclick = startDrawing;
element("unmark").onclick = () => choose({ spot: null });
for (const id of ["size", "sensors"]) element(id).oninput = redraw;
for (const id of ["boxes", "open"]) element(id).oninput = update;
document.onpointerdown = () => void (isTabbing = false);
document.onkeydown = press;
const watcher = new ResizeObserver(redraw);
panels.forEach(({ view }) => watcher.observe(view.parentElement));
showFrame(scene.first);
startDrawing();
