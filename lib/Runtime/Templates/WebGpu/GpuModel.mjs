const MOST_PLANS = 8;

/** A model whose kernels are WGSL. */
class GpuModel {
  backend = "webgpu";
  #program;
  #weights;
  #pool;
  #ownsDevice;
  /** For each shader, the first of its forms that the device can run. */
  #shaders;
  #trace;
  #plans = new Map();
  /** The plan whose numbers are in the uniform buffer. */
  #loaded;
  #imageReaders = [];
  #ids = new WeakMap();
  #lastId = 0;
  #seed = 0;
  #turn = Promise.resolve();
  #isClosed = false;

  static async create(module, manifest, device, weights, ownsDevice) {
    const model = new GpuModel();
    const hasSubgroups = device.features.has("subgroups") && navigator.gpu.wgslLanguageFeatures.has("subgroup_id");
    const choose = (shader) => {
      const lacks =
        (shader.code.includes("enable f16") && !device.features.has("shader-f16")) ||
        (shader.code.includes("enable subgroups") &&
          !(hasSubgroups && shader.invocations % device.adapterInfo.subgroupMaxSize === 0));
      return lacks ? shader.fallback && choose(manifest.shaders[shader.fallback]) : shader;
    };
    model.#shaders = manifest.shaders.map(choose);
    const env = Trace.imports(() => model.#trace, (shader) => Boolean(model.#shaders[shader]));
    const program = new Program(await WebAssembly.instantiate(module, { env }));
    [model.#program, model.#weights, model.#pool] = [program, weights, new Pool(device)];
    model.#ownsDevice = ownsDevice;
    return Object.assign(model, { inputs: program.inputs, outputs: program.outputs, device });
  }

  close() {
    this.#isClosed = true;
    this.#turn = this.#turn.then(() => {
      this.#pool.sweep(true);
      for (const { buffer } of this.#weights) buffer.destroy();
      this.#imageReaders.forEach((reader) => reader.destroy());
      if (this.#ownsDevice) this.device.destroy();
    });
  }

  stream(options) {
    return new Stream(this, options);
  }

  zeros(type, shape) {
    return new GpuTensor(this.device, type, shape);
  }

  query(shapes) {
    return this.#program.query(this.#program.arrange(shapes)).outputs;
  }

  /** Calls take turns. */
  async run(inputs, options = {}) {
    if (this.#isClosed) throw new Error("the model has been closed");
    const tensors = this.#program.arrange(inputs);
    const result = this.#turn.then(() => this.#run(tensors, options));
    this.#turn = result.catch(() => {});
    return result;
  }

  async #run(given, { seed, memoryLimit, into = [], keep = false }) {
    const tensors = given.map((tensor, i) => (tensor.image ? describeImage(this.inputs[i], tensor) : tensor));
    tensors.forEach((tensor, i) => tensor.buffer || tensor.image || checkData(this.inputs[i], tensor));
    const call = this.#place(tensors, into);
    call.options = { seed: seed ?? this.#seed, memoryLimit };
    call.isFetched = (i) => !keep && !into[i];

    const key = JSON.stringify([call.key, keep]);
    let plan = this.#plans.get(key);
    this.#plans.delete(key);
    if (plan?.version !== this.#pool.version) plan = undefined;
    const known = [];
    let downloads, kept;
    for (let isFirst = true; ; isFirst = false) {
      const trace = plan ? undefined : this.#pass(call, known);
      if (trace) await watch(this.device, () => this.#buildPipelines(trace));
      downloads = await watch(this.device, () => {
        plan ??= this.#makePlan(call, trace, isFirst);
        kept = this.#submit(call, plan, isFirst, keep && into);
        return plan.download();
      });
      if (!trace?.wanted) break;
      if (known.length === MOST_READS) throw new Error("a call may read from the GPU 65,536 times at most");
      known.push(new BigInt64Array(Uint8Array.of(...new Uint8Array(downloads.at(-1)), ...Array(8)).buffer, 0, 1)[0]);
      plan = undefined;
    }
    if (!plan.isOneOff) this.#plans.set(key, plan);
    else if (seed === undefined) this.#seed++;
    if (this.#plans.size > MOST_PLANS) this.#plans.delete(this.#plans.keys().next().value);

    const failing = plan.checks.findIndex((expected, i) => expected !== +(new Uint8Array(downloads[i])[0] > 0));
    if (failing >= 0) {
      kept.forEach((tensor) => tensor?.destroy());
      this.#pass(call, known, failing);
    }
    downloads = downloads.slice(plan.checks.length);
    return plan.outputs.map(({ shape }, i) => {
      const { type, array } = this.outputs[i];
      if (into[i]) return new GpuTensor(this.device, type, shape, into[i].buffer);
      return kept[i] ?? { shape: [...shape], data: new array(downloads.shift()) };
    });
  }

  /** Gives each input and output an address. One buffer has one, wherever it is passed. */
  #place(tensors, into) {
    const shapes = tensors.map(({ shape }) => shape);
    const { outputs } = this.#program.query(shapes);
    const infos = [...this.inputs, ...this.outputs];
    const taken = new Map();
    let end = PARTS + MOST_BINDING_BYTES;
    const operands = [...shapes, ...outputs].map((shape, i) => {
      const [info, tensor] = [infos[i], i < tensors.length ? tensors[i] : (into[i - tensors.length] ?? {})];
      const [{ buffer, type = info.type }, bytes] = [tensor, countBytes(info, shape)];
      if (i >= tensors.length && into[i - tensors.length] && (!buffer || shape.includes(-1)))
        throw new Error(`output '${info.name}' can go only into a tensor on the GPU, and only if it has a bound`);
      if (buffer && (type !== info.type || !(buffer.size >= roundUp(bytes, 4))))
        throw new Error(`the buffer of '${info.name}' must hold ${info.type}[${shape}]`);
      const address = taken.get(buffer) ?? end;
      end += roundUp(bytes + 1, 256);
      if (buffer && !this.#ids.has(buffer)) this.#ids.set(buffer, ++this.#lastId);
      if (buffer) taken.set(buffer, address);
      return { ...tensor, address, bytes };
    });
    const key = [shapes, operands.map(({ buffer }) => this.#ids.get(buffer) ?? 0)];
    return { shapes, operands, key, workspace: end };
  }

  /** Runs the host program, as far as the values that are known take it. */
  #pass({ shapes, operands, workspace, options }, known, failingCheck) {
    const [program, trace] = [this.#program, new Trace(known, failingCheck)];
    const [call, room] = [program.query(shapes), 2 * ARENA - 256 - workspace];
    if (call.workspaceBytes > room) throw new Error("the tensors of this call exceed 2 GB");
    this.#trace = trace;
    try {
      trace.outputs = program.invoke(call, operands.map(({ address }) => address), workspace, room, options);
    } catch (error) {
      if (!trace.wanted) throw error;
    }
    return trace;
  }

  #buildPipelines({ steps }) {
    const used = new Set(steps.filter((step) => step.bindings).map((step) => this.#shaders[step.shader]));
    const build = async (shader) => {
      const { code, label } = shader;
      const module = this.device.createShaderModule({ code, label });
      shader.pipeline = await this.device.createComputePipelineAsync({ label, layout: "auto", compute: { module } });
    };
    return Promise.all([...used].filter((shader) => !shader.pipeline).map(build));
  }

  #makePlan(call, trace, isFirst) {
    const inputs = call.operands.slice(0, this.inputs.length);
    if (isFirst) {
      call.places = new Places(this.#pool, this.#weights, this.#program.exports.nnrt_weights() >>> 0);
      for (const { address, buffer } of call.operands) if (buffer) call.places.fix(address, buffer);
      for (const { address, bytes } of call.operands) call.places.find(address, bytes);
      for (const { address, bytes } of inputs) call.places.noteWrite(address, bytes);
    }
    const results = (trace.outputs ?? []).map(({ address, shape }, i) => ({
      address,
      bytes: countBytes(this.outputs[i], shape),
      isFetched: call.isFetched(i),
    }));
    const plan = new Plan(call.places, trace.steps, this.#shaders, results);
    plan.inputs = inputs.map(({ address }) => call.places.find(address, 0).buffer);
    // Before the first pass no buffer holds anything.
    if (isFirst) plan.growth = [];
    return Object.assign(plan, { checks: trace.checks, outputs: trace.outputs, isOneOff: trace.isOneOff });
  }

  /** With `into`, returns a new tensor for each output that has none there. */
  #submit({ operands }, plan, isFirst, into) {
    const { device } = this;
    const encoder = device.createCommandEncoder();
    for (const copy of plan.growth) encoder.copyBufferToBuffer(...copy);
    if (this.#loaded !== plan) device.queue.writeBuffer(plan.uniformBuffer, 0, plan.uniforms);
    this.#loaded = plan;
    plan.inputs.forEach((buffer, i) => {
      if (!isFirst || operands[i].buffer) return;
      if (!operands[i].image) return writeBytes(device, buffer, operands[i].data);
      (this.#imageReaders[i] ??= new ImageReader(device)).encode(encoder, operands[i], buffer);
    });
    plan.encode(encoder);
    const kept = (into && plan.outputs ? plan.outputs : []).map(({ shape }, i) => {
      if (into[i]) return;
      const [tensor, from] = [this.zeros(this.outputs[i].type, shape), plan.results[i]];
      if (from) encoder.copyBufferToBuffer(from.buffer, from.offset, tensor.buffer, 0, roundUp(countBytes(tensor, shape), 4));
      return tensor;
    });
    device.queue.submit([encoder.finish()]);
    this.#pool.sweep();
    return kept;
  }
}

