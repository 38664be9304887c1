// Loads a model that nn-compile wrote for wasm32, in a browser or in Node.

/** By element type: its name, and the array that holds it. 16-bit floats travel as bits. */
const TYPES = [
  null,
  ["float32", Float32Array],
  ["float64", Float64Array],
  ["float16", Uint16Array],
  ["bfloat16", Uint16Array],
  ["int8", Int8Array],
  ["int16", Int16Array],
  ["int32", Int32Array],
  ["int64", BigInt64Array],
  ["uint8", Uint8Array],
  ["uint16", Uint16Array],
  ["uint32", Uint32Array],
  ["uint64", BigUint64Array],
  ["bool", Uint8Array],
];
const ABI_VERSION = 1;
const TENSOR_BYTES = 144; // sizeof(nn_tensor)
const STATUS_BYTES = 8; // sizeof(nn_status)
const OPTION_BYTES = 32; // nn_call_options, up to its allocator

const count = (shape) => shape.reduce((product, extent) => product * Math.max(extent, 0), 1);

@WORKERS@
class Model {
  #exports;
  #name;
  #handle;
  #base;
  #top;
  #workers = [];

  static async create(module, threads) {
    const model = new Model(await instantiate(module), threads);
    if (threads > 1) {
      const stacks = model.#allocate((threads - 1) * STACK_BYTES);
      model.#base = model.#top;
      model.#workers = await startWorkers(module, model.#exports.memory, threads - 1, stacks);
    }
    return model;
  }

  constructor(instance, threads) {
    this.threads = threads;
    this.#exports = instance.exports;
    const describe = Object.keys(this.#exports).find((key) => key.endsWith("_describe"));
    if (!describe) throw new Error("this WebAssembly module is not a compiled model");
    this.#name = describe.slice(0, -"_describe".length);
    const info = this.#exports[describe]();
    if (this.#word(info) !== ABI_VERSION)
      throw new Error(`the model has ABI version ${this.#word(info)}, not ${ABI_VERSION}`);
    this.inputs = this.#describe(this.#word(info + 20), this.#word(info + 4));
    this.outputs = this.#describe(this.#word(info + 24), this.#word(info + 8));
    this.#top = this.#base = this.#exports.__heap_base.value + STATUS_BYTES;
    // The first two fields of nn_options, then the place for the handle.
    const options = this.#allocate(12);
    this.#view.setUint32(options, 8, true);
    this.#view.setUint32(options + 4, threads, true);
    this.#call("create", options, options + 8);
    this.#handle = this.#word(options + 8);
  }

  /** With the workers gone, the calling thread takes their share. */
  close() {
    for (const worker of this.#workers.splice(0)) worker.terminate();
    this.threads = 1;
  }

  run(inputs, { seed, memoryLimit = 0 } = {}) {
    for (const name of Object.keys(inputs))
      if (!this.inputs.some((input) => input.name === name))
        throw new Error(`the model has no input '${name}'`);
    this.#top = this.#base;
    const ins = this.#allocate(TENSOR_BYTES * this.inputs.length);
    const outs = this.#allocate(TENSOR_BYTES * this.outputs.length);
    const size = this.#allocate(4);
    this.inputs.forEach((info, i) => this.#putInput(ins + i * TENSOR_BYTES, info, inputs));
    try {
      this.#call("query", this.#handle, ins, outs, size);
    } catch (error) {
      const text = this.#allocate(1024);
      this.#view.setUint8(text, 0);
      this.#exports[`${this.#name}_explain`]?.(this.#handle, ins, text, 1024);
      throw new Error(this.#string(text) || error.message);
    }

    const shapeOf = (info, i) => this.#extents(outs + i * TENSOR_BYTES + 16, info.shape.length);
    this.outputs.forEach((info, i) => {
      const data = this.#allocate(count(shapeOf(info, i)) * info.array.BYTES_PER_ELEMENT);
      this.#view.setUint32(outs + i * TENSOR_BYTES, data, true);
    });
    const options = this.#allocate(OPTION_BYTES);
    this.#view.setUint32(options, OPTION_BYTES, true);
    this.#view.setUint32(options + 4, seed !== undefined, true);
    this.#view.setBigUint64(options + 8, BigInt(seed ?? 0), true);
    this.#view.setBigUint64(options + 16, BigInt(memoryLimit), true);

    // A workspace that ends with the memory can grow.
    const { memory } = this.#exports;
    const workspace = this.#allocate(this.#word(size));
    const name = this.#exports[`${this.#name}_invoke`] ? "invoke" : "run";
    const spare = memory.buffer.byteLength - workspace;
    this.#call(name, this.#handle, ins, outs, workspace, spare, options);
    return this.outputs.map((info, i) => {
      const shape = shapeOf(info, i);
      const address = this.#word(outs + i * TENSOR_BYTES);
      const bytes = count(shape) * info.array.BYTES_PER_ELEMENT;
      const copy = new Uint8Array(memory.buffer, bytes && address, bytes).slice();
      return { shape, data: new info.array(copy.buffer) };
    });
  }

  #putInput(tensor, info, inputs) {
    if (!Object.hasOwn(inputs, info.name)) throw new Error(`input '${info.name}' is missing`);
    const { data, shape } = inputs[info.name];
    if (!(data instanceof info.array))
      throw new Error(`the data of input '${info.name}' must be a ${info.array.name}`);
    if (shape?.length !== info.shape.length || count(shape) !== data.length)
      throw new Error(
        `input '${info.name}' needs a shape of ${info.shape.length} extents ` +
          `for its ${data.length} elements, not [${shape}]`,
      );
    const address = this.#allocate(data.byteLength);
    new info.array(this.#exports.memory.buffer, address, data.length).set(data);
    const view = this.#view;
    view.setUint32(tensor, address, true);
    view.setInt32(tensor + 4, TYPES.findIndex((type) => type?.[0] === info.type), true);
    view.setInt32(tensor + 8, shape.length, true);
    shape.forEach((extent, i) => view.setBigInt64(tensor + 16 + 8 * i, BigInt(extent), true));
  }

  #describe(address, length) {
    return Array.from({ length }, (_, i) => {
      const field = (index) => this.#word(address + 24 * i + 4 * index);
      const [type, array] = TYPES[field(1)];
      const shape = this.#extents(field(3), field(2));
      return { name: this.#string(field(0)), type, array, shape, state: field(5) | 0 };
    });
  }

  #call(name, ...args) {
    const status = this.#exports.__heap_base.value;
    this.#exports[`${this.#name}_${name}`](status, ...args);
    if (this.#word(status)) throw new Error(this.#string(this.#word(status + 4)));
  }

  /** Memory that lasts until the next run. */
  #allocate(bytes) {
    const { memory } = this.#exports;
    const address = Math.ceil(this.#top / 16) * 16;
    this.#top = address + bytes;
    const missing = this.#top - memory.buffer.byteLength;
    if (missing > 0) memory.grow(Math.ceil(missing / 65536));
    return address;
  }

  get #view() {
    return new DataView(this.#exports.memory.buffer);
  }

  #word(address) {
    return this.#view.getUint32(address, true);
  }

  #extents(address, rank) {
    return Array.from(new BigInt64Array(this.#exports.memory.buffer, address, rank), Number);
  }

  #string(address) {
    const bytes = new Uint8Array(this.#exports.memory.buffer, address);
    return new TextDecoder().decode(bytes.slice(0, bytes.indexOf(0)));
  }
}

/** Outside a page, as in Node, text that is not a URL is a file's path. */
const isPath = (source) =>
  typeof source === "string" && !globalThis.location && !/^(blob|data|file|https?):/i.test(source);

async function read(source) {
  if (typeof source !== "string" && !(source instanceof URL)) return source;
  if (isPath(source) || /^file:/i.test(source))
    return (await import("node:fs/promises")).readFile(isPath(source) ? source : new URL(source));
  const response = await fetch(source);
  if (!response.ok) throw new Error(`cannot fetch ${source}: HTTP status ${response.status}`);
  return response.arrayBuffer();
}

async function chooseThreads(module, threads) {
  if (threads !== "auto" && !(Number.isInteger(threads) && threads > 0))
    throw new Error(`threads must be a positive number or "auto", not ${threads}`);
  // Only a page that is isolated may hand its memory to a worker.
  if (!hasThreads(module) || globalThis.crossOriginIsolated === false) return 1;
  const cores =
    globalThis.navigator?.hardwareConcurrency ?? (await import("node:os")).availableParallelism();
  return Math.min(threads === "auto" ? cores : threads, cores, MOST_THREADS);
}

export async function load(
  source = new URL("./@FILE@", import.meta.url),
  { threads = "auto" } = {},
) {
  const module = await WebAssembly.compile(await read(source));
  return Model.create(module, await chooseThreads(module, threads));
}
