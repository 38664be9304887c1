// Loads a model that nn-compile wrote, in a browser or in Node.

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

const countBytes = (info, shape) => count(shape) * info.array.BYTES_PER_ELEMENT;
const roundUp = (number, unit) => Math.ceil(number / unit) * unit;

function checkData(info, { data, shape }) {
  if (!(data instanceof info.array))
    throw new Error(`the data of input '${info.name}' must be a ${info.array.name}`);
  if (shape?.length !== info.shape.length || count(shape) !== data.length)
    throw new Error(
      `input '${info.name}' needs a shape of ${info.shape.length} extents ` +
        `for its ${data.length} elements, not [${shape}]`,
    );
}

/** The C interface of a WebAssembly instance. */
class Program {
  #name;
  #handle;
  #base;
  #top;

  constructor({ exports }, threads = 1) {
    this.exports = exports;
    const describe = Object.keys(exports).find((key) => key.endsWith("_describe"));
    if (!describe) throw new Error("this WebAssembly module is not a compiled model");
    this.#name = describe.slice(0, -"_describe".length);
    const info = exports[describe]();
    if (this.#word(info) !== ABI_VERSION)
      throw new Error(`the model has ABI version ${this.#word(info)}, not ${ABI_VERSION}`);
    this.inputs = this.#describe(this.#word(info + 20), this.#word(info + 4));
    this.outputs = this.#describe(this.#word(info + 24), this.#word(info + 8));
    this.inputs.forEach((input, i) => (input.role = exports[`${this.#name}_role`]?.(i) ?? 0));
    this.#top = this.#base = exports.__heap_base.value + STATUS_BYTES;
    // The first two fields of nn_options, then the place for the handle.
    const options = this.allocate(12);
    this.#view.setUint32(options, 8, true);
    this.#view.setUint32(options + 4, threads, true);
    this.#call("create", options, options + 8);
    this.#handle = this.#word(options + 8);
  }

  /** Memory that lasts until the next query, or with `keep` for good. */
  allocate(bytes, keep = false) {
    const { memory } = this.exports;
    const address = roundUp(this.#top, 16);
    this.#top = address + bytes;
    if (keep) this.#base = this.#top;
    const missing = this.#top - memory.buffer.byteLength;
    if (missing > 0) memory.grow(Math.ceil(missing / 65536));
    return address;
  }

  /** The values of a mapping by name, in the model's order. */
  arrange(inputs) {
    for (const name of Object.keys(inputs))
      if (!this.inputs.some((input) => input.name === name))
        throw new Error(`the model has no input '${name}'`);
    return this.inputs.map(({ name }) => {
      if (!Object.hasOwn(inputs, name)) throw new Error(`input '${name}' is missing`);
      return inputs[name] ?? {};
    });
  }

  /** Starts a call on inputs of these shapes. */
  query(shapes) {
    this.#top = this.#base;
    const first = this.allocate(TENSOR_BYTES * (shapes.length + this.outputs.length));
    const [outs, size] = [first + TENSOR_BYTES * shapes.length, this.allocate(4)];
    this.inputs.forEach(({ name, type, shape }, i) => {
      if (shapes[i]?.length !== shape.length || !shapes[i].every(Number.isInteger))
        throw new Error(`input '${name}' needs a shape of ${shape.length} extents, not [${shapes[i]}]`);
      const [view, tensor] = [this.#view, first + i * TENSOR_BYTES];
      view.setInt32(tensor + 4, TYPES.findIndex((entry) => entry?.[0] === type), true);
      view.setInt32(tensor + 8, shape.length, true);
      shapes[i].forEach((extent, axis) => view.setBigInt64(tensor + 16 + 8 * axis, BigInt(extent), true));
    });
    try {
      this.#call("query", this.#handle, first, outs, size);
    } catch (error) {
      const text = this.allocate(1024);
      this.#view.setUint8(text, 0);
      this.exports[`${this.#name}_explain`]?.(this.#handle, first, text, 1024);
      throw new Error(this.#string(text) || error.message);
    }
    const options = this.allocate(OPTION_BYTES);
    const outputs = this.#readOutputs(outs).map(({ shape }) => shape);
    return { first, outs, options, outputs, workspaceBytes: this.#word(size) };
  }

  /** Ends it, with the inputs and then the outputs at `addresses`. Returns where the outputs lie. */
  invoke({ first, outs, options }, addresses, workspace, bytes, { seed, memoryLimit = 0 }) {
    const view = this.#view;
    addresses.forEach((address, i) => view.setUint32(first + i * TENSOR_BYTES, address, true));
    view.setUint32(options, OPTION_BYTES, true);
    view.setUint32(options + 4, seed !== undefined, true);
    view.setBigUint64(options + 8, BigInt(seed ?? 0), true);
    view.setBigUint64(options + 16, BigInt(memoryLimit), true);
    const name = this.exports[`${this.#name}_invoke`] ? "invoke" : "run";
    this.#call(name, this.#handle, first, outs, workspace, bytes, options);
    return this.#readOutputs(outs);
  }

  #readOutputs(outs) {
    return this.outputs.map(({ shape }, i) => ({
      address: this.#word(outs + i * TENSOR_BYTES),
      shape: this.#extents(outs + i * TENSOR_BYTES + 16, shape.length),
    }));
  }

  #describe(address, length) {
    return Array.from({ length }, (_, i) => {
      const field = (index) => this.#word(address + 24 * i + 4 * index);
      const [type, array] = TYPES[field(1)];
      const shape = this.#extents(field(3), field(2));
      const dimNames = shape.map((_, axis) => this.#string(this.#word(field(4) + 4 * axis)));
      return { name: this.#string(field(0)), type, array, shape, dimNames, state: field(5) | 0 };
    });
  }

  #call(name, ...args) {
    const status = this.exports.__heap_base.value;
    this.exports[`${this.#name}_${name}`](status, ...args);
    if (this.#word(status)) throw new Error(this.#string(this.#word(status + 4)));
  }

  get #view() {
    return new DataView(this.exports.memory.buffer);
  }

  #word(address) {
    return this.#view.getUint32(address, true);
  }

  #extents(address, rank) {
    return Array.from(new BigInt64Array(this.exports.memory.buffer, address, rank), Number);
  }

  #string(address) {
    const bytes = new Uint8Array(this.exports.memory.buffer, address);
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

