// A dispatch may not both read and write one buffer, so there is no arena. Each address at which a
// tensor starts has a buffer of its own.

const UNIFORM_BYTES = 256;

function bindAll(device, pipeline, resources) {
  const entries = resources.map((resource, binding) => ({ binding, resource }));
  return device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
}

/** Buffers that all of a model's plans share. `version` counts those that were replaced. */
class Pool {
  #buffers = new Map();
  #retired = [];
  version = 0;

  constructor(device) {
    this.device = device;
  }

  /** A buffer that has to grow gives `moved` its old and its new self. */
  get(key, bytes, create = createStorage, moved) {
    const old = this.#buffers.get(key);
    if (old?.size >= bytes) return old;
    const buffer = create(this.device, Math.max(bytes, Math.min(1.25 * (old?.size ?? 0), MOST_BINDING_BYTES) & ~15));
    this.#buffers.set(key, buffer);
    if (old) {
      this.#retired.push(old);
      this.version++;
      moved?.(old, buffer);
    }
    return buffer;
  }

  /** Commands that use a buffer must be submitted before it is destroyed. */
  sweep(all = false) {
    for (const buffer of [...this.#retired.splice(0), ...(all ? this.#buffers.values() : [])]) buffer.destroy();
  }
}

/** Which buffer stands for each address during one call. */
class Places {
  #keys = new Map();
  #fixed = new Map();
  #writes = [];

  constructor(pool, weights, weightsAddress) {
    Object.assign(this, { pool, weights, weightsAddress });
  }

  /** Puts the caller's own buffer at an address. */
  fix(address, buffer) {
    this.#fixed.set(address, buffer);
  }

  /** Gives the binding of a tensor. What its buffer held is kept through `moved`. */
  find(address, bytes, moved) {
    if (address < ARENA) {
      const offset = address - this.weightsAddress;
      const { start, buffer } = this.weights.findLast((piece) => piece.start <= offset);
      return { buffer, offset: offset - start, size: roundUp(bytes, 16) };
    }
    if (bytes > MOST_BINDING_BYTES)
      throw new Error("an input, an output or a dynamic tensor exceeds WebGPU's 128 MB for a binding");
    if (!this.#keys.has(address)) this.#keys.set(address, this.#keys.size);
    const buffer = this.#fixed.get(address) ?? this.pool.get(this.#keys.get(address), bytes, createStorage, moved);
    return { buffer, offset: 0, size: Math.min(buffer.size, MOST_BINDING_BYTES) & ~3 };
  }

  noteWrite(address, bytes) {
    this.#writes.push({ address, bytes });
  }

  /** Tensors that share addresses do so in turn, so an element belongs to the last one written. */
  findElement(address) {
    if (address < ARENA) return this.find(address, 0);
    const start = this.#writes.findLast((w) => w.address <= address && address < w.address + w.bytes)?.address ?? address;
    return { buffer: this.find(start, 0).buffer, offset: address - start };
  }
}

/** A trace's steps as WebGPU's commands, which can be encoded again and again. */
class Plan {
  #commands = [];
  #downloads = [];
  #downloadBytes = 0;

  /** `results` are ranges to fetch, or to copy into their `buffer`. */
  constructor(places, steps, shaders, results) {
    const { pool } = places;
    this.device = pool.device;
    // All growth comes first, so that no command names a buffer that was replaced.
    this.growth = [];
    const moved = (from, to) => this.growth.push([from, 0, to, 0, from.size]);
    for (const step of steps) {
      for (const { address, bytes } of step.bindings ?? []) if (bytes) places.find(address, bytes, moved);
      if (step.to) places.find(step.to, Math.min(places.find(step.from, 0).size, step.bytes), moved);
      if (shaders[step.shader]?.pooled) pool.get("pooled", layOutPool(step).bytes);
    }
    this.uniforms = new Int32Array((steps.length * UNIFORM_BYTES) / 4);
    this.uniformBuffer = pool.get("uniforms", this.uniforms.byteLength || 16, (device, size) => {
      const { UNIFORM, STORAGE, COPY_DST } = GPUBufferUsage;
      return device.createBuffer({ size, usage: UNIFORM | STORAGE | COPY_DST });
    });

    steps.forEach((step, i) => {
      if (step.bindings) return this.#addDispatch(places, step, shaders[step.shader], i * UNIFORM_BYTES);
      if (step.element) return this.#addDownload(places.findElement(step.element), step.bytes);
      const from = places.find(step.from, 0);
      this.#addCopy(from, places.find(step.to, 0), Math.min(from.size, step.bytes));
      places.noteWrite(step.to, step.bytes);
    });
    this.results = results.map(({ address, bytes }) => bytes && places.findElement(address));
    results.forEach(({ bytes, isFetched }, i) => isFetched && this.#addDownload(this.results[i], bytes));
    this.readable = pool.get("readable", this.#downloadBytes || 16, createReadable);
    this.version = pool.version;
  }

  #addCopy(from, to, bytes) {
    if (bytes) this.#commands.push([from.buffer, from.offset, to.buffer, to.offset, roundUp(bytes, 4)]);
  }

  #addDownload(from, bytes) {
    const [at, skipped] = [this.#downloadBytes, bytes && from.offset % 4];
    this.#downloads.push([at + skipped, at + skipped + bytes]);
    if (bytes) this.#addCopy({ ...from, offset: from.offset - skipped }, { offset: at }, skipped + bytes);
    this.#downloadBytes += roundUp(skipped + bytes, 8);
  }

  #addDispatch(places, step, { pipeline, pooled }, slot) {
    const { pool } = places;
    // An empty tensor may start where another does.
    const own = step.bindings.map(({ address, bytes }, i) =>
      bytes ? places.find(address, bytes) : { buffer: pool.get(`empty ${i}`, 16), offset: 0 },
    );
    let [resources, after] = [own, () => {}];
    if (pooled) {
      // With more tensors than bindings, all but the largest weights are copied into one buffer.
      const { starts, largest } = layOutPool(step);
      const table = pool.get(`table ${starts}`, 4 * starts.length);
      const buffer = pool.get("pooled", 0);
      const inPool = (i) => ({ buffer, offset: 4 * starts[i] });
      this.device.queue.writeBuffer(table, 0, Int32Array.from(starts));
      step.bindings.forEach(({ bytes }, i) => i !== largest && this.#addCopy(own[i], inPool(i), bytes));
      after = () => step.bindings.forEach(({ bytes, written }, i) => written && this.#addCopy(inPool(i), own[i], bytes));
      resources = [{ buffer: table }, { buffer }, own[largest] ?? { buffer: table }];
    }
    this.uniforms.set(step.words, slot / 4);
    if (step.words.length) resources = [...resources, { buffer: this.uniformBuffer, offset: slot, size: 128 }];
    this.#commands.push({ pipeline, group: bindAll(this.device, pipeline, resources), groups: step.groups });
    after();
    for (const { address, bytes, written } of step.bindings) if (written) places.noteWrite(address, bytes);
  }

  encode(encoder) {
    let pass;
    for (const command of this.#commands) {
      if (command.pipeline) {
        pass ??= encoder.beginComputePass();
        pass.setPipeline(command.pipeline);
        pass.setBindGroup(0, command.group);
        pass.dispatchWorkgroups(...command.groups);
      } else {
        pass = pass?.end();
        const [from, fromOffset, to = this.readable, ...rest] = command;
        encoder.copyBufferToBuffer(from, fromOffset, to, ...rest);
      }
    }
    pass?.end();
  }

  /** After the submission: the bytes of each element that the steps asked for, then of each result. */
  async download() {
    if (!this.#downloadBytes) return this.#downloads.map(() => new ArrayBuffer(0));
    await this.readable.mapAsync(GPUMapMode.READ, 0, this.#downloadBytes);
    const all = this.readable.getMappedRange(0, this.#downloadBytes);
    const pieces = this.#downloads.map((range) => all.slice(...range));
    this.readable.unmap();
    return pieces;
  }
}

/** The table of a pooled shader: the word at which each tensor starts, and -1 for the weights. */
function layOutPool({ bindings }) {
  const sizes = bindings.map(({ address, bytes }) => (address < ARENA ? bytes : 0));
  const largest = Math.max(...sizes) ? sizes.indexOf(Math.max(...sizes)) : -1;
  let bytes = 16;
  const starts = bindings.map((binding, i) => {
    if (i === largest) return -1;
    bytes += roundUp(binding.bytes, 16);
    return (bytes - roundUp(binding.bytes, 16)) / 4;
  });
  if (bytes > MOST_BINDING_BYTES) throw new Error("a kernel has over 8 tensors, and over 128 MB in them");
  return { starts, largest, bytes };
}

