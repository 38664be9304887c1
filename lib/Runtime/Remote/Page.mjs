// Answers the loader's requests with the ES module that users get. Protocol.h describes them.

import { load } from "./webgpu.mjs";

const [CREATE, QUERY] = [0, 1];
const [TENSOR_BYTES, OPTION_BYTES, INVALID_ARGUMENT] = [144, 32, 1];
const TYPE_NAMES = ",float32,float64,float16,bfloat16,int8,int16,int32,int64,uint8,uint16,uint32,uint64,bool".split(",");

const outgoing = [];
let incoming = new Uint8Array(0);

/** Sends what is waiting whenever it must ask for more. */
async function receive(count) {
  const bytes = new Uint8Array(count);
  for (let done = 0; done < count; ) {
    if (!incoming.length) {
      const response = await fetch("exchange", { method: "POST", body: new Blob(outgoing.splice(0)) });
      incoming = new Uint8Array(await response.arrayBuffer());
    }
    const part = incoming.subarray(0, count - done);
    bytes.set(part, done);
    [done, incoming] = [done + part.length, incoming.subarray(part.length)];
  }
  return bytes.buffer;
}

async function receiveShape() {
  const tensor = await receive(TENSOR_BYTES);
  return Array.from(new BigInt64Array(tensor, 16, Math.min(new Int32Array(tensor)[3], 16)), Number);
}

function encodeTensor(type, shape) {
  const tensor = new ArrayBuffer(TENSOR_BYTES);
  new Int32Array(tensor).set([TYPE_NAMES.indexOf(type), shape.length], 2);
  new BigInt64Array(tensor, 16).set(shape.map(BigInt));
  return tensor;
}

let model;

/** Returns what follows the reply. */
async function answer(operation) {
  if (operation === CREATE) {
    model = await load("model.wasm", { backend: decodeURIComponent(location.hash.slice(1)) });
    return [];
  }
  const shapes = [];
  for (const { name } of model.inputs) shapes.push([name, await receiveShape()]);
  if (operation === QUERY)
    return model.query(Object.fromEntries(shapes)).map((shape, i) => encodeTensor(model.outputs[i].type, shape));

  const [flags, seed, memoryLimit] = new BigUint64Array(await receive(OPTION_BYTES));
  const inputs = [];
  for (const [i, [name, shape]] of shapes.entries()) {
    const { array } = model.inputs[i];
    const bytes = shape.reduce((product, extent) => product * extent, array.BYTES_PER_ELEMENT);
    inputs.push([name, { shape, data: new array(await receive(bytes)) }]);
  }
  const outputs = await model.run(Object.fromEntries(inputs), { seed: flags >> 32n ? seed : undefined, memoryLimit });
  return outputs.flatMap(({ shape, data }, i) => [encodeTensor(model.outputs[i].type, shape), data]);
}

try {
  for (;;) {
    const [operation] = new Int32Array(await receive(8));
    const reply = await answer(operation).catch((error) => error);
    const message = new TextEncoder().encode(reply.message ?? "");
    outgoing.push(Uint32Array.of(reply.message ? INVALID_ARGUMENT : 0, message.length, 0, 0), message);
    if (!reply.message) outgoing.push(...reply);
  }
} finally {
  // The loader has gone.
  model?.close();
  close();
}
