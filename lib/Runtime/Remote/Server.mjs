// Runs a wasm32 artifact on the loader's behalf, after Workers.mjs. Protocol.h describes the messages.

import { readFileSync, readSync, writeSync } from "node:fs";
import { availableParallelism } from "node:os";
import { setFlagsFromString } from "node:v8";

const [SOCKET, ARTIFACT] = [3, 4];
const [CREATE, QUERY] = [0, 1];
const [INVALID_ARGUMENT, INVALID_SHAPE, OUT_OF_MEMORY] = [1, 2, 6];
const TYPE_BYTES = [0, 4, 8, 2, 2, 1, 2, 4, 8, 1, 2, 4, 8, 1];
const [TENSOR_BYTES, OPTION_BYTES] = [144, 32];
const THREADS_AUTO = 2 ** 31 - 1;
const prefix = process.argv[1];

function receive(bytes) {
  for (let done = 0, count; done < bytes.length; done += count)
    if (!(count = readSync(SOCKET, bytes, done, bytes.length - done))) process.exit(0);
  return bytes;
}

function send(bytes) {
  for (let done = 0; done < bytes.length; ) done += writeSync(SOCKET, bytes, done);
}

function reply(code, message, workspaceBytes = 0) {
  send(new Uint8Array(Uint32Array.of(code, message.length, workspaceBytes, 0).buffer));
  send(message);
}

async function serve(module) {
  const { exports } = await instantiate(module);
  const { memory } = exports;
  const at = (address, length) => Buffer.from(memory.buffer, address, length);
  const word = (address) => at(address, 4).readUInt32LE();

  // Memory is handed out full of NaNs, so that reading what was never written shows.
  let top = exports.__heap_base.value;
  function allocate(bytes) {
    const address = Math.ceil(top / 16) * 16;
    top = address + bytes;
    if (top > memory.buffer.byteLength)
      memory.grow(Math.ceil((top - memory.buffer.byteLength) / 65536));
    at(address, bytes).fill(0xff);
    return address;
  }

  const info = exports[`${prefix}_describe`]();
  const table = (count) => {
    const first = allocate(count * TENSOR_BYTES);
    return [first, Array.from({ length: count }, (_, i) => first + i * TENSOR_BYTES)];
  };
  const [ins, inputs] = table(word(info + 4));
  const [outs, outputs] = table(word(info + 8));
  const [status, result] = [allocate(8), allocate(8)];
  let base = top;

  const call = (name, ...args) => exports[`${prefix}_${name}`](status, ...args);
  function replyStatus(workspaceBytes) {
    const text = at(word(status + 4));
    reply(word(status), text.subarray(0, text.indexOf(0)), workspaceBytes);
    return word(status) === 0;
  }
  // With 32-bit pointers, a tensor's type and rank lie four bytes earlier.
  const narrow = (tensor) => at(tensor, 16).copyWithin(4, 8, 16);
  const widen = (tensor) => Buffer.from(at(tensor, TENSOR_BYTES)).copyWithin(8, 4, 12);
  const bytesOf = (tensor) =>
    new BigInt64Array(memory.buffer, tensor + 16, word(tensor + 8)).reduce(
      (bytes, extent) => bytes * Math.max(Number(extent), 0),
      TYPE_BYTES[word(tensor + 4)],
    );
  const dataOf = (tensor) => at(word(tensor), bytesOf(tensor));

  for (let model = 0; ; top = base) {
    const request = receive(Buffer.alloc(8));
    const operation = request.readInt32LE(0);
    if (operation === CREATE) {
      // The request becomes the first two fields of nn_options.
      const options = allocate(8);
      request.writeInt32LE(8);
      let threads = request.readInt32LE(4);
      if (hasThreads(module)) threads = Math.min(threads, availableParallelism(), MOST_THREADS);
      else if (threads === THREADS_AUTO) threads = 1;
      request.writeInt32LE(threads, 4);
      request.copy(at(options, 8));
      call("create", options, result);
      model = word(result);
      if (model && threads > 1) {
        await startWorkers(module, memory, threads - 1, allocate((threads - 1) * STACK_BYTES));
        base = top;
      }
      replyStatus();
      continue;
    }

    receive(at(ins, inputs.length * TENSOR_BYTES));
    inputs.forEach(narrow);
    call("query", model, ins, outs, result);
    if (operation === QUERY) {
      if (word(status) === INVALID_SHAPE) {
        const text = allocate(1024);
        at(text, 1)[0] = 0;
        // An artifact of release 0.1 lacks this.
        exports[`${prefix}_explain`]?.(model, ins, text, 1024);
        if (at(text, 1)[0]) at(status + 4, 4).writeUInt32LE(text);
      }
      if (replyStatus(word(result))) outputs.map(widen).forEach(send);
      continue;
    }

    for (const tensor of [...inputs, ...outputs]) {
      const data = allocate(bytesOf(tensor));
      at(tensor, 4).writeUInt32LE(data);
    }
    const options = allocate(OPTION_BYTES);
    receive(at(options, OPTION_BYTES));
    inputs.map(dataOf).forEach(receive);
    // A workspace that ends with the memory can grow.
    const workspace = allocate(word(result));
    const name = exports[`${prefix}_invoke`] ? "invoke" : "run";
    call(name, model, ins, outs, workspace, memory.buffer.byteLength - workspace, options);
    if (replyStatus()) outputs.flatMap((tensor) => [widen(tensor), dataOf(tensor)]).forEach(send);
  }
}

try {
  // Relaxed SIMD is behind a flag until Node 21.
  if (parseInt(process.versions.node) < 21) setFlagsFromString("--experimental-wasm-relaxed-simd");
  await serve(new WebAssembly.Module(readFileSync(`/proc/self/fd/${ARTIFACT}`)));
} catch (error) {
  reply(error instanceof RangeError ? OUT_OF_MEMORY : INVALID_ARGUMENT, Buffer.from(`${error}`));
}
