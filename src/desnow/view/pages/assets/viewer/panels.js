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

// A threshold in a method's own name is its title's too.
const atSlider = (panel, text) => (isMoved(panel) ? withThreshold(text, chosen.hundredths / 100) : text);
const roughly = (panel, layer) => (isMoved(panel) && (!panel.slider.is_exact || (layer === RESTORED && /restorer:/.test(panel.settings))) ? "≈ " : "");

function weatherOf(panel) {
  const { level, severity, visibility, blocked } = panel.weather;
  const several = chosen.frame.sensors.length > 1;
  const sectors = blocked.map(({ start, end, sensor, beams }) => `${start}° to ${end}°${several ? ` of sensor ${sensor}` : ""}${beams === "all" ? "" : ` in the ${beams} beams`}`);
  const blind = sectors.length ? ` Blind from ${sectors.join(" and ")}.` : "";
  const snowfall = (level, severity, about = "") => `${level}${severity === null ? "" : `, severity ${about}${severity.toFixed(3)}`}`;
  const seen = visibility === null ? [] : [`visibility ${visibility.toFixed(2)}`];
  const own = [snowfall(level, severity), ...seen].join(", ");
  if (!isMoved(panel)) return `Weather: ${own}.${blind}`;
  const [first, moved] = [panel.slider.threshold, !isOverruled(panel) && panel.slider.weather[chosen.hundredths - 1]];
  if (!moved) return `Weather at threshold ${first}: ${own}.${blind}`;
  return `Weather of this scan: ${snowfall(...moved, roughly(panel))}.${seen.map((text) => ` At threshold ${first}, ${text}.`)}${blind}`;
}

// Model-made labels get no F1: an audit chooses the worst scans, and in clear ones its snow is twigs.
function scoreOf(index) {
  const panels = scene.frames.filter(({ labels }) => labels).map(({ panels }) => panels[index]);
  if (!showsLabels() || panels.length < 2) return "";
  const { [REMOVED]: found, [MISSED]: missed, [WRONGLY_REMOVED]: lost, inOpenAir } = countsOf(...panels);
  const f1 = found + missed && chosen.frame.labels === "given" ? `F1 ${((200 * found) / (2 * found + missed + lost)).toFixed(2)}, ` : "";
  const about = panels.some((panel) => roughly(panel)) ? "≈ " : "";
  const scans = panels.length < scene.frames.length ? "labelled scans" : "scans";
  return `In all ${panels.length} ${scans}: ${about}${f1}${counted(lost)} wrongly removed, ${counted(inOpenAir)} left in open air.`;
}

function tracksOf({ boxes }) {
  const tracks = boxes.flatMap(({ track }) => track ?? []);
  if (!tracks.length || !element("boxes").checked) return "";
  if (!chosen.frame.hasTime) return `Tracks: ${tracks.length}. Their speeds need the scans' times, as in a times.txt.`;
  const [moving, unknown] = [tracks.filter(moves).length, tracks.filter(({ velocity }) => !velocity).length];
  return `Tracks: ${tracks.length}. Moving: ${moving}${moving ? ", with arrows a second long" : ""}.${unknown ? ` Motion not known: ${unknown}.` : ""}`;
}

function captionOf(panel, index) {
  const counts = countsOf(panel);
  const count = (layer) => make("li", {}, ...layerKey(layer), `${roughly(panel, layer)}${counted(counts[layer])} ${layerName(layer)}`);
  const applies = (layer) => layer !== REMEMBERED || panel.remembers;
  const guard = isOverruled(panel) ? ["at so low a threshold the guard keeps every point, since they do not look like snow"] : [];
  const lines = {
    "open-air": showsLabels() && `Left in open air, over 0.5 m from everything real: ${roughly(panel)}${counted(counts.inOpenAir)}.`,
    weather: panel.weather && weatherOf(panel),
    tracks: tracksOf(panel),
  };
  return [
    make("h2", {}, atSlider(panel, panel.name)),
    " ",
    make("span", { className: "settings faint" }, atSlider(panel, panel.settings.replace(`${panel.name}: `, ""))),
    make("p", { className: "score" }, scoreOf(index)),
    make("ul", { className: "counts" }, ...listedLayers().filter(applies).map(count)),
    ...Object.entries(lines).flatMap(([kind, text]) => (text ? [make("p", { className: `${kind} faint` }, text)] : [])),
    ...[...panel.notes, ...guard].map((note) => make("p", { className: "note" }, note)),
  ];
}

function factsOfFrame() {
  const { name, number, rows, labels, sensors, points, panels } = chosen.frame;
  const all = Object.entries(panels[0].tally).reduce((sum, [traits, count]) => sum + (traits & MADE ? 0 : count), 0);
  const drawn = arrays(points).rows.reduce((sum, row) => sum + (row > 0), 0);
  const [first, last] = [scene.frames[0].number, scene.frames.at(-1).number];
  const sensorFact = ({ place, basis }, index) =>
    `Sensor ${sensors.length > 1 ? `${index} ` : ""}${basis === "unsure" ? "not found" : `${basis} at (${spelt(place)})`}.`;
  const unaware = panels.filter(({ assumesSensor }) => assumesSensor).map(({ name }) => name);
  const unused = unaware.length ? [`But ${unaware.join(" and ")} measured from (0, 0, 0); --origin auto would change that.`] : [];
  return {
    name,
    status: [
      first < last ? `Scan ${number}, of ${first} to ${last}: ` : "",
      drawn < all ? `${counted(drawn)} of ` : "",
      `${counted(all)} points`,
      rows > all ? ` in ${counted(rows)} rows, since equal rows count once and empty ones not at all.` : ".",
    ].join(""),
    labels: labels === "model" ? "The labels are model-made." : labels ? "" : "This scan has no labels.",
    origins: [...sensors.map(sensorFact), ...unused].join(" "),
  };
}

function spotText({ points, layer, centre, frame }) {
  const where = scene.frames.length > 1 ? ` in ${scene.frames[frame].name}` : "";
  return `${counted(points)} ${scene.layerNames[1][layer]}, at ${Math.hypot(...centre).toFixed(0)} m${where}`;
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
  const { traits, thousandths, objects } = arrays(panel.points);
  const { name, track } = panel.boxes[objects?.[point] - 1] ?? {};
  const [isRow, sensor] = [rows[point] > 0, frame.sensors[sensors?.[point] ?? 0]];
  const facts = {
    Row: isRow && String(rows[point] - 1),
    Place: spelt(placeOf(point)),
    Range: sensor && sensor.basis !== "unsure" && (isRow || !sensors) && `${Math.hypot(...plus(placeOf(point), sensor.place, -1)).toFixed(2)} m`,
    Sensor: isRow && sensors && String(sensors[point]),
    Intensity: intensity && String(Number(intensity[point].toPrecision(6))),
    Probability: isRow && thousandths && (thousandths[point] / 1000).toFixed(3),
    Verdict: layerName(layer) + (isLeftInOpenAir(traits[point], layer) ? ", in open air" : ""),
    Label: isRow && classes && frame.classes[classes[point]],
    Object: name,
    Sightings: track && String(track.sightings),
    Velocity: track && (moves(track) ? `${track.velocity.map((value) => value.toFixed(1)).join(", ")} m/s` : track.velocity ? "it stands" : "not known"),
    Heading: track && track.heading !== null && `${Math.round((track.heading * 180) / Math.PI)}°`,
  };
  return Object.entries(facts).flatMap(([name, text]) => (text ? [make("dt", {}, name), make("dd", {}, text)] : []));
}
