// Draws a frame's panels side by side under one camera. Python has chosen every colour.

const element = (id) => document.getElementById(id);
const scene = JSON.parse(element("scene").textContent);
const switches = [...document.getElementsByName("layer")];
const overlay = element("overlay");
const pen = overlay.getContext("2d");
const gl = element("points").getContext("webgl2", { antialias: false, alpha: false });

const FOCAL_LENGTH = 2;
const FRAME_MILLISECONDS = 250;
const EDGES = [0, 1, 2, 3].flatMap((i) => [[i, (i + 1) % 4], [i + 4, ((i + 1) % 4) + 4], [i, i + 4]]);
const VIEWS = {
  behind: { target: scene.centre, distance: 0.95 * scene.reach, heading: 0.2, pitch: 0.5 },
  above: { target: scene.centre, distance: 1.6 * scene.reach, heading: Math.PI / 2, pitch: Math.PI / 2 },
  sensor: { target: [8, 0, 0], distance: 8, heading: 0, pitch: 0 },
};
let camera = { ...VIEWS.behind };

const VERTICES = `#version 300 es
in vec3 position; in float layer, colour;
uniform mat3 axes; uniform vec3 eye; uniform vec2 focus; uniform float size; uniform int shown;
uniform sampler2D palette;
out vec3 paint;
void main() {
  vec3 seen = (position - eye) * axes;
  bool hidden = (shown >> int(layer) & 1) == 0;
  gl_Position = hidden ? vec4(2, 2, 2, 1) : vec4(seen.xy * focus, seen.z - 0.2, seen.z);
  gl_PointSize = size * (layer > 1.5 ? 1.6 : 1.0);
  paint = texelFetch(palette, ivec2(colour, 0), 0).rgb;
}`;
const FRAGMENTS = `#version 300 es
precision mediump float;
in vec3 paint; out vec4 pixel;
void main() { pixel = vec4(paint, 1); }`;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const plus = (a, b, factor) => a.map((value, axis) => value + factor * b[axis]);
const currentFrame = () => scene.frames[element("frame").valueAsNumber];
const currentColouring = () => scene.colourings[element("colouring").selectedIndex];

function decode(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

// The camera's right, up and forward, and its place.
function pose() {
  const [ch, sh] = [Math.cos(camera.heading), Math.sin(camera.heading)];
  const [cp, sp] = [Math.cos(camera.pitch), Math.sin(camera.pitch)];
  const axes = [[sh, -ch, 0], [ch * sp, sh * sp, cp], [ch * cp, sh * cp, -sp]];
  return { axes, eye: plus(camera.target, axes[2], -camera.distance) };
}

function link() {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTICES], [gl.FRAGMENT_SHADER, FRAGMENTS]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.enable(gl.DEPTH_TEST);
  gl.clearColor(16 / 255, 20 / 255, 28 / 255, 1);
  return program;
}

const program = gl && link();
const uniform = (name) => gl.getUniformLocation(program, name);
const buffers = new Map(); // Of the current frame alone, so that a long page needs no more memory.

function feed(attribute, key, text, size, type) {
  const known = buffers.has(key);
  if (!known) buffers.set(key, gl.createBuffer());
  gl.bindBuffer(gl.ARRAY_BUFFER, buffers.get(key));
  if (!known) gl.bufferData(gl.ARRAY_BUFFER, decode(text), gl.STATIC_DRAW);
  const location = gl.getAttribLocation(program, attribute);
  gl.enableVertexAttribArray(location);
  gl.vertexAttribPointer(location, size, type, false, 0, 0);
}

function write(text, x, y) {
  pen.strokeStyle = "#10141c";
  pen.lineWidth = 3;
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function drawBoxes(boxes, { axes, eye }, width, height) {
  const scale = (FOCAL_LENGTH * Math.min(width, height)) / 2;
  const names = []; // Nearer objects come first, and keep their names where two would overlap.
  pen.textAlign = "center";
  for (const box of boxes) {
    const seen = box.corners.map((corner) => axes.map((axis) => dot(plus(corner, eye, -1), axis)));
    if (seen.some(([, , depth]) => depth < 0.5)) continue;
    const corners = seen.map(([x, y, z]) => [width / 2 + (scale * x) / z, height / 2 - (scale * y) / z]);
    pen.beginPath();
    for (const [from, to] of EDGES) {
      pen.moveTo(...corners[from]);
      pen.lineTo(...corners[to]);
    }
    pen.strokeStyle = box.name === "building" ? "#f2f4f840" : "#f2f4f8c0";
    pen.lineWidth = 1;
    pen.stroke();
    const middle = corners.reduce((sum, [x]) => sum + x, 0) / corners.length;
    const name = { x: middle, y: Math.min(...corners.map(([, y]) => y)) - 4, half: pen.measureText(box.name).width / 2 };
    if (names.some(({ x, y, half }) => Math.abs(x - name.x) < half + name.half && Math.abs(y - name.y) < 13)) continue;
    names.push(name);
    write(box.name, name.x, name.y);
  }
}

function drawOverlay(panel, view, x, y, width, height) {
  pen.save();
  pen.translate(x, y);
  pen.strokeStyle = "#39414f";
  pen.strokeRect(0, 0, width, height);
  pen.beginPath();
  pen.rect(0, 0, width, height);
  pen.clip();
  pen.fillStyle = "#f2f4f8";
  pen.font = "12px system-ui, sans-serif";
  if (element("boxes").checked) drawBoxes(panel.boxes, view, width, height);
  pen.textAlign = "left";
  pen.font = "13px system-ui, sans-serif";
  switches.forEach((each, line) => {
    const count = panel.counts[each.value].toLocaleString("en");
    write(`${count} ${each.parentElement.textContent.trim()}`, 12, 44 + 17 * line);
  });
  pen.font = "bold 15px system-ui, sans-serif";
  write(panel.name, 12, 24);
  pen.restore();
}

function draw() {
  const frame = currentFrame();
  const colouring = currentColouring().name;
  const { clientWidth, clientHeight } = overlay;
  for (const canvas of [gl.canvas, overlay]) {
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = clientHeight * devicePixelRatio;
  }
  pen.scale(devicePixelRatio, devicePixelRatio);
  const across = frame.panels.length === 4 ? 2 : Math.min(frame.panels.length, 3);
  const width = clientWidth / across;
  const height = clientHeight / Math.ceil(frame.panels.length / across);
  const focus = FOCAL_LENGTH * Math.min(width, height);
  const view = pose();
  gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  gl.uniformMatrix3fv(uniform("axes"), false, view.axes.flat());
  gl.uniform3fv(uniform("eye"), view.eye);
  gl.uniform2f(uniform("focus"), focus / width, focus / height);
  gl.uniform1f(uniform("size"), element("size").valueAsNumber * devicePixelRatio);
  gl.uniform1i(uniform("shown"), switches.reduce((bits, each) => bits | (each.checked << each.value), 0));
  feed("position", "xyz", frame.xyz, 3, gl.FLOAT);
  const points = gl.getBufferParameter(gl.ARRAY_BUFFER, gl.BUFFER_SIZE) / 12;

  frame.panels.forEach((panel, index) => {
    const [x, y] = [(index % across) * width, Math.floor(index / across) * height];
    const own = panel.colours[colouring];
    feed("layer", `layers ${index}`, panel.layers, 1, gl.UNSIGNED_BYTE);
    feed("colour", own ? `${colouring} ${index}` : colouring, own ?? frame.colours[colouring], 1, gl.UNSIGNED_BYTE);
    gl.viewport(...[x, clientHeight - y - height, width, height].map((each) => each * devicePixelRatio));
    gl.drawArrays(gl.POINTS, 0, points);
    drawOverlay(panel, view, x, y, width, height);
  });
  const all = frame.panels[0].counts.reduce((sum, count) => sum + count);
  const share = points < all ? ` of ${all.toLocaleString("en")}` : "";
  const place = scene.frames.length > 1 ? `${scene.frames.indexOf(frame) + 1} of ${scene.frames.length}: ` : "";
  element("status").textContent = `${place}${points.toLocaleString("en")}${share} points`;
  element("name").textContent = frame.name;
}

let request = 0;
function redraw() {
  cancelAnimationFrame(request);
  request = requestAnimationFrame(draw);
}

function make(tag, className, style, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

function applyColouring() {
  const { palette, ticks, swatches } = currentColouring();
  const bytes = decode(palette);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, 256, 1, 0, gl.RGB, gl.UNSIGNED_BYTE, bytes);
  const colour = (index) => `rgb(${bytes.slice(3 * index, 3 * index + 3)})`;
  const stops = Array.from({ length: 18 }, (_, stop) => colour(15 * stop));
  const marks = ticks.map(([name, at]) => make("span", "", { left: `${100 * at}%` }, name));
  element("legend").replaceChildren(
    ...(marks.length ? [make("div", "scale", { background: `linear-gradient(90deg, ${stops})` }, ...marks)] : []),
    ...swatches.map(([name, at]) => make("span", "group", {}, make("span", "swatch", { background: colour(at) }), name)),
  );
}

function applyFrame() {
  buffers.forEach((buffer) => gl.deleteBuffer(buffer));
  buffers.clear();
}

let player = 0;
function playOrPause() {
  const advance = () => {
    element("frame").value = (element("frame").valueAsNumber + 1) % scene.frames.length;
    applyFrame();
    redraw();
  };
  player = player ? clearInterval(player) : setInterval(advance, FRAME_MILLISECONDS);
  element("play").textContent = player ? "Pause" : "Play";
}

const pointers = new Map();
function drag(event) {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
  const other = [...pointers.values()].find((each) => each !== last);
  if (other) {
    const apart = (each) => Math.hypot(each.clientX - other.clientX, each.clientY - other.clientY) + 1;
    camera.distance *= apart(last) / apart(event);
  }
  if (other || event.shiftKey || event.buttons > 1) {
    const { axes } = pose();
    const metres = camera.distance / overlay.clientHeight;
    camera.target = plus(plus(camera.target, axes[0], -right * metres), axes[1], down * metres);
  } else {
    camera.heading -= right / 200;
    camera.pitch = Math.max(-Math.PI / 2, Math.min(camera.pitch + down / 200, Math.PI / 2));
  }
  pointers.set(event.pointerId, event);
  redraw();
}

function start() {
  overlay.onpointerdown = (event) => {
    overlay.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  overlay.onpointermove = drag;
  overlay.onpointerup = overlay.onpointercancel = (event) => pointers.delete(event.pointerId);
  overlay.oncontextmenu = (event) => event.preventDefault();
  overlay.onwheel = (event) => {
    event.preventDefault();
    camera.distance *= Math.exp(Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 100) / 600);
    redraw();
  };
  element("views").onclick = (event) => {
    camera = { ...(VIEWS[event.target.value] ?? camera) };
    redraw();
  };
  element("colouring").oninput = applyColouring;
  element("frame").oninput = applyFrame;
  element("play").onclick = playOrPause;
  document.oninput = redraw;
  applyColouring();
  new ResizeObserver(redraw).observe(overlay);
}

if (gl) start();
else element("fault").hidden = false;
