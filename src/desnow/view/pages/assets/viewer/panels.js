// The page's words: each panel's caption, the key, and what is known of the point under the pointer.

const REACH = 10; // Pixels from the pointer, within which a point is picked.
const THRESHOLD = /(?<=[:,] ?)threshold=[^,;]+/;

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(place) {
  const made = make("span", { className: "swatch" });
  made.style.background = cssColour(place);
  return made;
}

const withThreshold = (text, value) => text.replace(THRESHOLD, `threshold=${value}`);
const counted = (number) => number.toLocaleString("en");
const placeOf = (point) => [...arrays(chosen.frame.points).xyz.subarray(3 * point, 3 * point + 3)];
// In the cloud's own frame and units.
const spelt = (place) => plus(place, chosen.frame.viewpoint).map((value) => Number((value / chosen.frame.scale).toFixed(2)).toFixed(2)).join(", ");
// The colours of the layers mean nothing under another colouring.
const layerKey = (layer) => (chosen.colouring.showsLayers ? [swatch(layer)] : []);

function weatherOf({ level, severity, visibility, blocked }) {
  const several = chosen.frame.sensors.length > 1;
  const sectors = blocked.map(({ start, end, sensor, beams }) => `${start}° to ${end}°${several ? ` of sensor ${sensor}` : ""}${beams === "all" ? "" : ` in the ${beams} beams`}`);
  const figures = [severity === null ? "" : `, severity ${severity.toFixed(3)}`, visibility === null ? "" : `, visibility ${visibility.toFixed(2)}`];
  return `Weather: ${level}${figures.join("")}.${sectors.length ? ` Blind from ${sectors.join(" and ")}.` : ""}`;
}

function captionOf(panel) {
  const [counts, moved] = [countsOf(panel), isMoved(panel)];
  const about = moved && !panel.slider.is_exact ? "≈ " : "";
  const settings = moved ? withThreshold(panel.settings, chosen.hundredths / 100) : panel.settings;
  const count = (layer) => make("li", {}, ...layerKey(layer), `${about}${counted(counts[layer])} ${layerName(layer)}`);
  const applies = (layer) => layer !== scene.remembered || panel.remembers;
  const guard = isOverruled(panel) ? ["at so low a threshold the guard keeps every point, since they do not look like snow"] : [];
  return [
    make("h2", {}, panel.name),
    " ",
    make("span", { className: "settings faint" }, settings.replace(`${panel.name}: `, "")),
    make("ul", { className: "counts" }, ...listedLayers().filter(applies).map(count)),
    ...(panel.weather ? [make("p", { className: "weather faint" }, weatherOf(panel.weather))] : []),
    ...[...panel.notes, ...guard].map((note) => make("p", { className: "note" }, note)),
  ];
}

function factsOfFrame() {
  const { labels, sensors, points, panels } = chosen.frame;
  const all = Object.values(panels[0].tally).reduce((sum, count) => sum + count, 0);
  const drawn = arrays(points).rows.length;
  const place = scene.frames.length > 1 ? `${scene.frames.indexOf(chosen.frame) + 1} of ${scene.frames.length}: ` : "";
  const sensorFact = ({ place, basis }, index) =>
    `Sensor ${sensors.length > 1 ? `${index} ` : ""}${basis === "unsure" ? "not found" : `${basis} at (${spelt(place)})`}.`;
  return {
    name: chosen.frame.name,
    status: `${place}${counted(drawn)}${drawn < all ? ` of ${counted(all)}` : ""} points.`,
    labels: labels === "model" ? "The labels are model-made." : labels ? "" : "This scan has no labels.",
    origins: sensors.map(sensorFact).join(" "),
  };
}

function legend() {
  const { name, ticks, swatches } = chosen.colouring;
  const { labels, classes, points } = chosen.frame;
  if (name === "intensity" && !points.intensity) return ["This scan has no intensity."];
  if (name === "class") {
    const own = labels ? Object.values(classes).filter((title) => title in swatches) : [];
    return own.map((title) => make("span", { className: "group" }, swatch(swatches[title]), title));
  }
  if (!ticks.length) return [];
  const scale = make("div", { className: "scale" });
  scale.style.background = `linear-gradient(90deg, ${steps(0, 255, 15).map(cssColour)})`;
  for (const [text, at] of ticks) scale.appendChild(make("span", {}, text)).style.left = `${100 * at}%`;
  return [scale];
}

// The shown point that is nearest to the pointer. Of several right under it, the one in front.
function pick(view, layers, clientX, clientY) {
  const { axes: [right, up, forward], eye, left, top, width, height, scale } = lens(view);
  const [u, v] = [clientX - left - width / 2, top + height / 2 - clientY];
  const { xyz } = arrays(chosen.frame.points);
  const [shown, radius, offset] = [shownLayers(), element("size").valueAsNumber * Math.SQRT1_2, [0, 0, 0]];
  let [best, bestGap, bestDepth] = [null, REACH, Infinity];
  for (let i = 0; i < layers.length; i++) {
    for (let axis = 0; axis < 3; axis++) offset[axis] = xyz[3 * i + axis] - eye[axis];
    const depth = dot(offset, forward);
    const x = (scale * dot(offset, right)) / depth - u;
    if (depth < NEAREST || Math.abs(x) > REACH || !((shown >> layers[i]) & 1)) continue;
    const reach = radius * (layers[i] >= scene.firstLarge ? LARGER : 1);
    const gap = Math.max(Math.hypot(x, (scale * dot(offset, up)) / depth - v) - reach, 0);
    if (gap < bestGap || (gap === bestGap && depth < bestDepth)) [best, bestGap, bestDepth] = [i, gap, depth];
  }
  return best;
}

function factsOfPoint(point, panel, layer) {
  const { frame } = chosen;
  const { rows, sensors, intensity, classes } = arrays(frame.points);
  const { thousandths, objects } = arrays(panel.points);
  const [isRow, sensor] = [rows[point] > 0, frame.sensors[sensors?.[point] ?? 0]];
  const facts = {
    Row: isRow && String(rows[point] - 1),
    Place: spelt(placeOf(point)),
    Range: sensor && sensor.basis !== "unsure" && (isRow || !sensors) && `${Math.hypot(...plus(placeOf(point), sensor.place, -1)).toFixed(2)} m`,
    Sensor: isRow && sensors && String(sensors[point]),
    Intensity: intensity && String(Number(intensity[point].toPrecision(6))),
    Probability: isRow && thousandths && (thousandths[point] / 1000).toFixed(3),
    Verdict: layerName(layer),
    Label: isRow && classes && frame.classes[classes[point]],
    Object: objects && panel.boxes[objects[point] - 1]?.name,
  };
  return Object.entries(facts).flatMap(([name, text]) => (text ? [make("dt", {}, name), make("dd", {}, text)] : []));
}
