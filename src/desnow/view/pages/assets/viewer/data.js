// The page's data, and what follows from it and the user's choices. Python has chosen every colour.

const element = (id) => document.getElementById(id);
const scene = JSON.parse(element("scene").textContent);
const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array };
const { SUSPECTED, MADE, IN_OPEN_AIR } = scene.Trait;
const { KEPT, REMOVED, RESTORED, REMEMBERED, MISSED, WRONGLY_REMOVED } = scene.Layer;

const chosen = {
  frame: scene.frames[scene.first],
  colouring: scene.colourings[0],
  hundredths: null, // The slider's threshold, once it has been moved.
  hidden: new Set(), // Layers.
  spot: null,
  point: null, // The index of the one under the pointer.
};

function decode(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

// Of the current frame alone, so that a long page needs no more memory.
const decoded = new Map();

function arrays(packed) {
  if (!decoded.has(packed)) {
    const unpack = ([name, [type, text]]) => [name, new ARRAYS[type](decode(text).buffer)];
    decoded.set(packed, Object.fromEntries(Object.entries(packed).map(unpack)));
  }
  return decoded.get(packed);
}

for (const colouring of scene.colourings) colouring.palette = decode(colouring.palette);
const cssColour = (place) => `rgb(${chosen.colouring.palette.slice(3 * place, 3 * place + 3)})`;

const showsLabels = () => Boolean(chosen.frame.labels) && chosen.colouring.name !== "verdict";
const listedLayers = () => chosen.frame.layers[Number(showsLabels())];
const layerName = (layer) => scene.layerNames[Number(showsLabels())][layer];
const traitMask = () => (showsLabels() ? 255 : scene.withoutLabels);
const isMoved = (panel) => panel.slider && chosen.hundredths !== null && chosen.hundredths / 100 !== panel.slider.threshold;
const isOverruled = (panel) => isMoved(panel) && chosen.hundredths / 100 < panel.slider.least;

const isLeftInOpenAir = (traits, layer) => layer === MISSED && Boolean(traits & IN_OPEN_AIR);

// By layer, of all the points of some panels' scans, however many are drawn.
function countsOf(...panels) {
  const counts = Object.assign(scene.layerNames[0].map(() => 0), { inOpenAir: 0 });
  const add = (traits, count) => {
    const layer = scene.layerOf[traits & traitMask()];
    counts[layer] += count;
    counts.inOpenAir += count * isLeftInOpenAir(traits, layer);
  };
  for (const panel of panels) {
    for (const [traits, count] of Object.entries(panel.tally)) {
      let over = traits & SUSPECTED ? count : 0;
      if (isMoved(panel)) over = isOverruled(panel) ? 0 : panel.tallyOver[traits][chosen.hundredths - 1];
      add(traits | SUSPECTED, over);
      add(traits & ~SUSPECTED, count - over);
    }
  }
  return counts;
}

const spotIn = (panel) => (chosen.spot && scene.frames[chosen.spot.frame].panels[chosen.spot.panel] === panel ? chosen.spot : null);

// Each point's layer, its place in the palette, and whether it is marked.
function paint(panel) {
  const { traits, thousandths, spots } = arrays(panel.points);
  const { name, showsLayers } = chosen.colouring;
  const { shades, [name]: given } = arrays(chosen.frame.colours);
  const [moved, mask] = [isMoved(panel), traitMask()];
  const cut = isOverruled(panel) ? Infinity : 10 * chosen.hundredths;
  const layers = traits.map((own, i) => scene.layerOf[(moved ? (own & ~SUSPECTED) | (thousandths[i] > cut) : own) & mask]);
  const byProbability = (own, i) => Math.round(255 * (thousandths ? thousandths[i] / 1000 : own & SUSPECTED));
  const byLayer = (layer, i) => (layer === KEPT ? shades[i] : layer);
  const [place, marksOpenAir] = [spotIn(panel)?.place ?? -1, element("open").checked];
  const marked = layers.map((layer, i) => spots?.[i] === place || (marksOpenAir && isLeftInOpenAir(traits[i], layer)));
  return { layers, marked, colours: given ?? (showsLayers ? layers.map(byLayer) : traits.map(byProbability)) };
}
