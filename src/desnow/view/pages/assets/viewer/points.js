// Draws the points of every panel on one WebGL canvas, which lies behind them all.

const LARGER = 1.6; // Times the size of a point, for the layers that matter most.
const MARKED = [125, 255, 138].map((value) => value / 255); // As in the page's style.
const VERTICES = `#version 300 es
in vec3 position; in float layer, colour, marked;
uniform mat3 axes; uniform vec3 eye; uniform vec2 focus; uniform float size; uniform int shown;
uniform sampler2D palette;
out vec3 paint;
void main() {
  vec3 seen = (position - eye) * axes;
  bool hidden = (shown >> int(layer) & 1) == 0;
  gl_Position = hidden ? vec4(2, 2, 2, 1) : vec4(seen.xy * focus, seen.z - ${2 * NEAREST}, seen.z);
  gl_PointSize = size * (int(layer) >= ${scene.firstLarge} ? ${LARGER} : 1.0) + 2.0 * marked;
  paint = marked > 0.0 ? vec3(${MARKED}) : texelFetch(palette, ivec2(colour, 0), 0).rgb;
}`;
const FRAGMENTS = `#version 300 es
precision mediump float;
in vec3 paint; out vec4 pixel;
void main() { pixel = vec4(paint, 1); }`;

const shownLayers = () => listedLayers().reduce((bits, layer) => bits | (!chosen.hidden.has(layer) << layer), 0);

class PointCanvas {
  #buffers = new Map(); // By name: each buffer, and the array that it holds.

  constructor(gl) {
    this.gl = gl;
    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTICES], [gl.FRAGMENT_SHADER, FRAGMENTS]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.enable(gl.DEPTH_TEST);
    gl.clearColor(16 / 255, 20 / 255, 28 / 255, 1);
  }

  #feed(attribute, owner, array, size, type) {
    const { gl } = this;
    const { buffer = gl.createBuffer(), held } = this.#buffers.get(attribute + owner) ?? {};
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    if (held !== array) gl.bufferData(gl.ARRAY_BUFFER, array, gl.DYNAMIC_DRAW);
    this.#buffers.set(attribute + owner, { buffer, held: array });
    const location = gl.getAttribLocation(this.program, attribute);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, type, false, 0, 0);
  }

  draw(panels) {
    const { gl } = this;
    const uniform = (name) => gl.getUniformLocation(this.program, name);
    const whole = gl.canvas.getBoundingClientRect();
    for (const side of ["width", "height"]) {
      const pixels = Math.round(whole[side] * devicePixelRatio);
      if (gl.canvas[side] !== pixels) gl.canvas[side] = pixels;
    }
    // A phone may give fewer pixels than a long column of panels asks for.
    const [across, down] = [gl.drawingBufferWidth / whole.width, gl.drawingBufferHeight / whole.height];
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, 256, 1, 0, gl.RGB, gl.UNSIGNED_BYTE, chosen.colouring.palette);
    gl.uniform1f(uniform("size"), element("size").valueAsNumber * across);
    gl.uniform1i(uniform("shown"), shownLayers());
    this.#feed("position", "", arrays(chosen.frame.points).xyz, 3, gl.FLOAT);
    panels.forEach(({ view, layers, colours, marked }, index) => {
      const { axes, eye, left, top, width, height, scale } = lens(view);
      gl.uniformMatrix3fv(uniform("axes"), false, axes.flat());
      gl.uniform3fv(uniform("eye"), eye);
      gl.uniform2f(uniform("focus"), (2 * scale) / width, (2 * scale) / height);
      this.#feed("layer", index, layers, 1, gl.UNSIGNED_BYTE);
      this.#feed("colour", index, colours, 1, gl.UNSIGNED_BYTE);
      this.#feed("marked", index, marked, 1, gl.UNSIGNED_BYTE);
      const area = [(left - whole.left) * across, (whole.bottom - top - height) * down, width * across, height * down];
      gl.viewport(...area.map(Math.round));
      gl.drawArrays(gl.POINTS, 0, layers.length);
    });
  }
}

let pointCanvas = null;

// On a new canvas, since a browser need not give a lost context back.
function startDrawing() {
  const canvas = element("points").cloneNode();
  element("points").replaceWith(canvas);
  const gl = canvas.getContext("webgl2", { antialias: false, alpha: false });
  pointCanvas = gl && new PointCanvas(gl);
  canvas.hidden = !gl;
  element("no-webgl").hidden = Boolean(gl);
  element("lost").hidden = true;
  canvas.addEventListener("webglcontextrestored", () => canvas.isConnected && startDrawing());
  canvas.addEventListener("webglcontextlost", (event) => {
    if (!canvas.isConnected) return;
    event.preventDefault();
    [pointCanvas, canvas.hidden, element("lost").hidden] = [null, true, false];
  });
  redraw();
}
