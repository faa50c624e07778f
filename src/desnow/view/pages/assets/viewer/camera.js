// The one camera that all panels share, and the gestures that move it.

const FOCAL_LENGTH = 2;
const NEAREST = 0.1; // Metres before the camera, within which nothing is drawn.
const VIEWS = {
  behind: { target: scene.centre, distance: 0.95 * scene.reach, heading: 0.2, pitch: 0.5 },
  above: { target: scene.centre, distance: 1.6 * scene.reach, heading: Math.PI / 2, pitch: Math.PI / 2 },
  sensor: { target: [8, 0, 0], distance: 8, heading: 0, pitch: 0 },
};
const camera = { ...VIEWS.behind };

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const plus = (a, b, factor = 1) => a.map((value, axis) => value + factor * b[axis]);

// The camera as it looks through one panel. Its axes are right, up and forward.
function lens(view) {
  const [ch, sh] = [Math.cos(camera.heading), Math.sin(camera.heading)];
  const [cp, sp] = [Math.cos(camera.pitch), Math.sin(camera.pitch)];
  const axes = [[sh, -ch, 0], [ch * sp, sh * sp, cp], [ch * cp, sh * cp, -sp]];
  const eye = plus(camera.target, axes[2], -camera.distance);
  const { left, top, width, height } = view.getBoundingClientRect();
  const scale = (FOCAL_LENGTH * Math.min(width, height)) / 2;
  return {
    axes, eye, left, top, width, height, scale,
    see: (place) => axes.map((axis) => dot(plus(place, eye, -1), axis)),
    flatten: ([x, y, depth]) => [width / 2 + (scale * x) / depth, height / 2 - (scale * y) / depth],
  };
}

function pan({ axes, scale }, right, down) {
  const metres = camera.distance / scale;
  camera.target = plus(plus(camera.target, axes[0], -right * metres), axes[1], down * metres);
}

// The camera moves along the ray through the pointer, so what is under the pointer stays there.
function zoom(through, clientX, clientY, factor) {
  const { left, top, width, height } = through;
  const distance = Math.max(NEAREST, Math.min(camera.distance * factor, 100 * scene.reach));
  const share = distance / camera.distance - 1;
  pan(through, share * (clientX - left - width / 2), share * (clientY - top - height / 2));
  camera.distance = distance;
}

function orbit(right, down) {
  camera.heading -= right / 200;
  camera.pitch = Math.max(-Math.PI / 2, Math.min(camera.pitch + down / 200, Math.PI / 2));
}

// From the sensor's side, and a little above.
function flyTo({ centre, extent }) {
  const heading = Math.atan2(centre[1], centre[0]);
  Object.assign(camera, { target: centre, distance: Math.max(2 * extent, 6), heading, pitch: 0.35 });
}

const pressed = new Map(); // Each pointer's last event.

function drag(view, event) {
  const last = pressed.get(event.pointerId);
  const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
  const other = [...pressed.values()].find((each) => each !== last);
  if (other) {
    const apart = (each) => Math.hypot(each.clientX - other.clientX, each.clientY - other.clientY) + 1;
    const middle = [(event.clientX + other.clientX) / 2, (event.clientY + other.clientY) / 2];
    pan(lens(view), right / 2, down / 2);
    zoom(lens(view), ...middle, apart(last) / apart(event));
  } else if (event.shiftKey || event.buttons > 1) pan(lens(view), right, down);
  else orbit(right, down);
  pressed.set(event.pointerId, event);
}
