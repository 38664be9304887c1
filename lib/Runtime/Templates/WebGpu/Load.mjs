/** The same model on WebAssembly, behind the same interface. */
class Fallback {
  backend = "wasm";
  #program;
  #model;

  constructor(program) {
    [this.#program, this.#model] = [program, new CpuModel(program, 1)];
    Object.assign(this, { inputs: program.inputs, outputs: program.outputs });
  }

  close() {}

  stream(options) {
    return new Stream(this, options);
  }

  query(shapes) {
    return this.#program.query(this.#program.arrange(shapes)).outputs;
  }

  async run(inputs, options = {}) {
    if (options.keep || options.into?.some(Boolean))
      throw new Error("this model runs on WebAssembly, so nothing can stay on a GPU");
    const tensors = this.#program.arrange(inputs).map((tensor, i) => {
      const info = this.inputs[i];
      return [info.name, tensor.image ? readImage(describeImage(info, tensor)) : tensor];
    });
    return this.#model.run(Object.fromEntries(tensors), options);
  }
}

async function requestDevice() {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
  const requiredFeatures = ["shader-f16", "subgroups"].filter((name) => adapter?.features.has(name));
  return adapter?.requestDevice({ requiredFeatures });
}

/** Beside the program, unless nn_mlir has put them into it. */
function findWeights(source, embedded) {
  if (embedded) return embedded;
  if (typeof source !== "string" && !(source instanceof URL))
    throw new Error("a model that is given as bytes needs the option `weights`");
  return `${source}`.replace(/(\.[^./?#]*)?([?#].*)?$/, ".weights$2");
}

export async function load(source = new URL("./@FILE@", import.meta.url), options = {}) {
  const { backend = "auto" } = options;
  if (!["auto", "webgpu", "wasm"].includes(backend))
    throw new Error(`the back end must be "auto", "webgpu" or "wasm", not ${backend}`);
  const module = await WebAssembly.compile(await read(source));
  const section = (name) => WebAssembly.Module.customSections(module, `nn-mlir.${name}`)[0];
  if (!section("webgpu")) throw new Error("this model was not compiled for WebGPU");
  const manifest = JSON.parse(new TextDecoder().decode(section("webgpu")));
  if (manifest.version !== 1) throw new Error(`the model has format version ${manifest.version}, not 1`);
  const weights = options.weights ?? findWeights(source, section("weights"));

  const device = backend === "wasm" ? undefined : (options.device ?? (await requestDevice()));
  if (device) {
    device.lost.then(({ message, reason }) => losses.set(device, message || reason));
    try {
      const pieces = await uploadWeights(device, weights, manifest, options);
      return await GpuModel.create(module, manifest, device, pieces, !options.device);
    } catch (error) {
      if (!options.device) device.destroy();
      throw error;
    }
  }
  const lack = backend === "wasm" ? "" : "there is no WebGPU here, and ";
  if (backend === "webgpu") throw new Error("there is no WebGPU here");
  if (!section("wasm32"))
    throw new Error(`${lack}the model has no WebAssembly kernels; compile it with --target=webgpu,wasm32`);
  const program = new Program((await WebAssembly.instantiate(section("wasm32"))).instance);
  const room = new Uint8Array(program.exports.memory.buffer, program.exports.nnrt_weights() >>> 0);
  await loadWeights(weights, manifest, (offset, data) => room.set(data, offset), options);
  return new Fallback(program);
}
