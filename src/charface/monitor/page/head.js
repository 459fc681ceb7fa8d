// Draws the head. The server poses it, so this only lights it. Drag to look around it.

import { fit } from "./common.js";

// Both shaders take their numbers from the server's `Look`, which also lights `charface render`.
const float = (number) => number.toFixed(6);

const vertexShader = ({ distance }) => `#version 300 es
in vec3 position, normal, colour;
uniform float aspect, orbit;
out vec3 facing, tint;
void main() {
  mat3 turn = mat3(cos(orbit), 0, -sin(orbit), 0, 1, 0, sin(orbit), 0, cos(orbit));
  vec3 p = turn * position;
  vec2 scale = aspect > 1.0 ? vec2(1.0 / aspect, 1) : vec2(1, aspect);
  gl_Position = vec4(${float(2 * distance)} * p.xy * scale, -p.z, ${float(distance)} - p.z);
  facing = turn * normal;
  tint = colour;
}`;

const fragmentShader = ({ ambient, lights, contrast }) => `#version 300 es
precision highp float;
in vec3 facing, tint;
out vec4 pixel;
void main() {
  vec3 n = normalize(facing.z < 0.0 ? -facing : facing);
  float light = ${float(ambient)};
  ${lights.map((toward) => `light += max(dot(n, vec3(${toward.map(float)})), 0.0);`).join("")}
  pixel = vec4(tint * pow(light, ${float(contrast)}), 1);
}`;

function vertexNormals(p, triangles) {
  const normals = new Float32Array(p.length);
  for (let t = 0; t < triangles.length; t += 3) {
    const a = 3 * triangles[t], b = 3 * triangles[t + 1], c = 3 * triangles[t + 2];
    for (let k = 0; k < 3; k++) {
      const i = (k + 1) % 3, j = (k + 2) % 3;
      const cross = 1e4 * ((p[b + i] - p[a + i]) * (p[c + j] - p[a + j]) - (p[b + j] - p[a + j]) * (p[c + i] - p[a + i]));
      normals[a + k] += cross;
      normals[b + k] += cross;
      normals[c + k] += cross;
    }
  }
  return normals;
}

/** Gives a function that draws posed vertices, or null if the browser has no WebGL 2. */
export function headPainter(canvas, mesh) {
  const gl = canvas.getContext("webgl2");
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, vertexShader], [gl.FRAGMENT_SHADER, fragmentShader]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source(mesh.look));
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);

  const buffers = {};
  function upload(name, values) {
    const place = gl.getAttribLocation(program, name);
    gl.bindBuffer(gl.ARRAY_BUFFER, (buffers[name] ??= gl.createBuffer()));
    gl.bufferData(gl.ARRAY_BUFFER, values, gl.DYNAMIC_DRAW);
    gl.vertexAttribPointer(place, 3, gl.FLOAT, false, 0, 0);
    gl.enableVertexAttribArray(place);
  }
  const triangles = new Uint32Array(mesh.triangles);
  upload("colour", new Float32Array(mesh.colours));
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, triangles, gl.STATIC_DRAW);

  let orbit = 0;
  canvas.onpointermove = (event) => (orbit += event.buttons ? event.movementX / 150 : 0);
  canvas.ondblclick = () => (orbit = 0);
  return (positions) => {
    fit(canvas);
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.uniform1f(gl.getUniformLocation(program, "aspect"), canvas.width / canvas.height);
    gl.uniform1f(gl.getUniformLocation(program, "orbit"), orbit);
    upload("position", positions);
    upload("normal", vertexNormals(positions, triangles));
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.drawElements(gl.TRIANGLES, triangles.length, gl.UNSIGNED_INT, 0);
  };
}
