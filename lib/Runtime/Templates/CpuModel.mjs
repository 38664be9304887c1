/** A model whose kernels are WebAssembly. */
class CpuModel {
  #program;
  #workers = [];

  static async create(module, threads) {
    const program = new Program(await instantiate(module), threads);
    const model = new CpuModel(program, threads);
    if (threads > 1) {
      const stacks = program.allocate((threads - 1) * STACK_BYTES, true);
      model.#workers = await startWorkers(module, program.exports.memory, threads - 1, stacks);
    }
    return model;
  }

  constructor(program, threads) {
    this.#program = program;
    Object.assign(this, { inputs: program.inputs, outputs: program.outputs, threads });
  }

  /** With the workers gone, the calling thread takes their share. */
  close() {
    for (const worker of this.#workers.splice(0)) worker.terminate();
    this.threads = 1;
  }

  stream(options) {
    return new Stream(this, options);
  }

  run(inputs, options = {}) {
    const program = this.#program;
    const { memory } = program.exports;
    const tensors = program.arrange(inputs);
    this.inputs.forEach((info, i) => checkData(info, tensors[i]));
    const call = program.query(tensors.map(({ shape }) => shape));
    const addresses = tensors.map(({ data }, i) => {
      const address = program.allocate(data.byteLength);
      new this.inputs[i].array(memory.buffer, address, data.length).set(data);
      return address;
    });
    this.outputs.forEach((info, i) => addresses.push(program.allocate(countBytes(info, call.outputs[i]))));
    // A workspace that ends with the memory can grow.
    const workspace = program.allocate(call.workspaceBytes);
    const spare = memory.buffer.byteLength - workspace;
    return program.invoke(call, addresses, workspace, spare, options).map(({ address, shape }, i) => {
      const bytes = countBytes(this.outputs[i], shape);
      const copy = new Uint8Array(memory.buffer, bytes && address, bytes).slice();
      return { shape, data: new this.outputs[i].array(copy.buffer) };
    });
  }
}

