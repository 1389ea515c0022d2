// Runs an exported graph on its test vectors, from JavaScript.
//
//   npm install onnxruntime-web
//   node run_onnx.mjs FOLDER

import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const folder = process.argv[2];
const { inputs, outputs, tolerance } = JSON.parse(readFileSync(`${folder}/test-vectors.json`));
const session = await ort.InferenceSession.create(readFileSync(`${folder}/policy.onnx`));

const arrays = {
  float32: (data) => Float32Array.from(data),
  bool: (data) => Uint8Array.from(data),
  int64: (data) => BigInt64Array.from(data, BigInt),
};
const feeds = {};
for (const [name, { type, dims, data }] of Object.entries(inputs)) {
  feeds[name] = new ort.Tensor(type, arrays[type](data), dims);
}
const found = await session.run(feeds);

for (const [name, { data }] of Object.entries(outputs)) {
  const errors = data.map((value, at) => Math.abs(found[name].data[at] - value) / Math.max(1, Math.abs(value)));
  const worst = errors.reduce((most, error) => Math.max(most, error));
  console.log(`${name}: off by ${worst.toExponential(1)} at most`);
  if (!(worst <= tolerance)) process.exitCode = 1;
}
