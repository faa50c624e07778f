// Draws what lies over a panel's points: sensors, range rings, blind sectors, boxes and names.

const RINGS = [5, 10, 20, 40, 80]; // Metres.
const SECTOR_RADIUS = 20; // Metres.
const NAME_HEIGHT = 16; // Pixels, with the gap to the next.
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: "12px system-ui, sans-serif" });
const steps = (from, to, step) => Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, i) => from + i * step);
// Where a name may go, in pixels from just above what it names; the nearest first, and above before below.
const NAME_PLACES = steps(-160, 160, 20)
  .flatMap((x) => steps(-12, 12, 1).map((line) => [x, line * NAME_HEIGHT, Math.hypot(x, line * NAME_HEIGHT) * (line > 0 ? 2 : 1)]))
  .sort((a, b) => a[2] - b[2]);

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

class Marks {
  shapes = [];
  names = []; // Drawn over the shapes.
  #taken = []; // Their places.

  constructor(through) {
    this.through = through;
  }

  // On the panel, or else null.
  #flat(place) {
    const { see, flatten, width, height } = this.through;
    const [x, y] = flatten(see(place));
    return see(place)[2] > NEAREST && x > 0 && x < width && y > 0 && y < height ? [x, y] : null;
  }

  // Closed polygons, less whatever lies behind the camera.
  outline(kind, ...polygons) {
    const paths = polygons.map((polygon) => {
      const seen = polygon.map(this.through.see);
      const before = seen.flatMap((corner, i) => {
        const next = seen[(i + 1) % seen.length];
        const cut = plus(corner, plus(next, corner, -1), (NEAREST - corner[2]) / (next[2] - corner[2]));
        return [...(corner[2] > NEAREST ? [corner] : []), ...(corner[2] > NEAREST !== next[2] > NEAREST ? [cut] : [])];
      });
      return before.length ? `M${before.map(this.through.flatten).join("L")}Z` : "";
    });
    this.shapes.push(shape("path", { class: kind, d: paths.join("") }));
  }

  circle(kind, place, radius) {
    const flat = this.#flat(place);
    if (!flat) return;
    this.shapes.push(shape("circle", { class: kind, cx: flat[0], cy: flat[1], r: radius }));
    if (kind === "sensor") this.#taken.push({ x: flat[0], y: flat[1] + 1, half: radius });
  }

  // In the nearest free place, with a line to the first of some points that is in view.
  name(kind, text, places) {
    const anchor = places.map((place) => this.#flat(place)).find(Boolean);
    if (!anchor) return false;
    const { width, height } = this.through;
    const half = ruler.measureText(text).width / 2 + 4;
    for (const [right, down] of NAME_PLACES) {
      const [x, y] = [anchor[0] + right, anchor[1] + down - NAME_HEIGHT];
      if (x < half || x > width - half || y < NAME_HEIGHT / 2 || y > height - NAME_HEIGHT / 2) continue;
      if (this.#taken.some((each) => Math.abs(each.x - x) < each.half + half && Math.abs(each.y - y) < NAME_HEIGHT)) continue;
      this.#taken.push({ x, y, half });
      const end = [Math.max(x - half + 6, Math.min(anchor[0], x + half - 6)), y + (y < anchor[1] ? 7 : -7)];
      this.shapes.push(shape("path", { class: `leader ${kind}`, d: `M${anchor}L${end}` }));
      this.names.push(shape("rect", { x: x - half + 1, y: y - 7, width: 2 * half - 2, height: 14, rx: 3 }));
      this.names.push(shape("text", { class: kind, x, y }, text));
      return true;
    }
    return false;
  }
}

// On the ground below a sensor.
function around([x, y], radius, degrees) {
  const angle = (degrees * Math.PI) / 180;
  return [x + radius * Math.cos(angle), y + radius * Math.sin(angle), chosen.frame.ground];
}

function markSensors(marks, panel) {
  const { sensors } = chosen.frame;
  for (const { place } of sensors.filter(({ basis }) => basis !== "unsure")) {
    marks.outline("sensor", [place, around(place, 0, 0)]);
    marks.circle("sensor", place, 4);
  }
  sensors.forEach(({ place, basis }, index) => {
    if (basis === "unsure") return;
    marks.name("sensor", sensors.length > 1 ? `sensor ${index}` : "sensor", [place]);
    for (const radius of index ? [] : RINGS) {
      const facing = (camera.heading * 180) / Math.PI;
      const ring = steps(facing + 30, facing + 387, 3).map((degrees) => around(place, radius, degrees));
      marks.outline("ring", ring);
      // A ring that is a speck would only be hidden by its name.
      if ((radius * marks.through.scale) / camera.distance > 40) marks.name("ring", `${radius} m`, ring);
    }
  });
  for (const { start, end, sensor } of panel.weather?.blocked ?? []) {
    const { place } = sensors[sensor] ?? { place: [0, 0, 0] };
    const arc = steps(start, end, 2.5).map((degrees) => around(place, SECTOR_RADIUS, degrees));
    marks.outline("blind", [around(place, 0, 0), ...arc]);
    marks.name("blind", "blind", [0.6, 0.3, 0.1].map((share) => around(place, share * SECTOR_RADIUS, (start + end) / 2)));
  }
}

const moves = (track) => Boolean(track?.velocity?.some(Boolean));

// An arrow to where a thing will be in a second.
function markVelocity(marks, place, velocity) {
  const tip = plus(place, velocity);
  const along = velocity.map((value) => value / Math.max(Math.hypot(...velocity), 2));
  const barbs = [-0.4, 0.4].map((side) => plus(plus(tip, along, -1), [-along[1], along[0], 0], side));
  marks.outline("velocity", [place, tip], ...barbs.map((barb) => [barb, tip]));
}

function markBoxes(marks, { boxes, points }) {
  const pointed = boxes[arrays(points).objects?.[chosen.point] - 1];
  const { see, flatten } = marks.through;
  const depth = ({ corners }) => see(corners[0])[2];
  const down = (corner) => flatten(see(corner))[1];
  for (const box of [...boxes].sort((a, b) => depth(a) - depth(b))) {
    const { name, corners, track } = box;
    const kind = box === pointed ? "box chosen" : "box";
    const [bottom, top] = [corners.slice(0, 4), corners.slice(4)];
    const named = marks.name(kind, name, [...[...top].sort((a, b) => down(a) - down(b)), ...bottom]);
    marks.outline(named ? kind : `${kind} unnamed`, bottom, top, ...bottom.map((corner, i) => [corner, top[i]]));
    if (moves(track)) markVelocity(marks, plus(top[0], plus(top[2], top[0], -1), 0.5), track.velocity);
  }
}

function drawMarks(view, panel) {
  const marks = new Marks(lens(view));
  const { spot, point, frame } = chosen;
  if (element("sensors").checked) markSensors(marks, panel);
  if (element("boxes").checked) markBoxes(marks, panel);
  if (spot && scene.frames[spot.frame] === frame) {
    marks.circle("spot", spot.centre, 12 + (marks.through.scale * spot.extent) / 2 / marks.through.see(spot.centre)[2]);
  }
  if (point !== null) marks.circle("pointed", placeOf(point), 7);
  view.replaceChildren(...marks.shapes, ...marks.names);
}
