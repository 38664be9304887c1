/** The NN_ROLEs of the C interface. */
const [LENGTH, ONCE] = [2, 3];

/** Carries a model's states from one call to the next. A call that fails leaves them as they were. */
class Stream {
  #model;
  #batch;
  #states;
  #calls;
  #seed;
  #once = {};
  /** Each state's tensor, and on a GPU the one that its next value goes into. */
  #now = {};
  #spare = {};
  #busy = false;

  constructor(model, { batch = 1, seed } = {}) {
    [this.#model, this.#batch, this.#seed] = [model, batch, seed];
    this.#states = model.inputs.filter((info) => info.state >= 0);
    if (!this.#states.length) throw new Error("the model has no state; compile it with --streaming");
    this.reset();
  }

  /** Also frees what the stream holds on a GPU. */
  reset() {
    this.#requireIdle();
    for (const tensors of [this.#now, this.#spare])
      for (const tensor of Object.values(tensors)) tensor.destroy?.();
    [this.#now, this.#spare, this.#once] = [Object.create(null), Object.create(null), {}];
    this.#calls = 0n;
  }

  get length() {
    return Number(this.#now[this.#lengthName]?.data[0] ?? 0);
  }

  rewind(length) {
    this.#requireIdle();
    if (!(Number.isInteger(length) && length >= 0 && length <= this.length))
      throw new Error(`a stream of ${this.length} tokens cannot be rewound to ${length}`);
    if (this.#states.some((info) => !info.role)) throw new Error("a recurrent state cannot be rewound");
    this.#now[this.#lengthName] = { data: BigInt64Array.of(BigInt(length)), shape: [] };
  }

  /** Returns what the model's `run` does, without the states. */
  run(inputs) {
    this.#requireIdle();
    const model = this.#model;
    const once = this.#takeOnce(inputs);
    const into = [];
    for (const info of this.#states) {
      const now = (this.#now[info.name] ??= this.#zeros(info, once));
      if (now.buffer)
        into[info.state] = info.role ? now : (this.#spare[info.name] ??= this.#zeros(info, once));
    }
    // A large step, so that streams with nearby seeds do not share their calls' seeds.
    const seed = this.#seed === undefined ? undefined : BigInt(this.#seed) + this.#calls * 0x9e3779b97f4a7c15n;
    const finish = (outputs) => {
      for (const { name, role, state } of this.#states) {
        if (!role && this.#now[name].buffer) this.#spare[name] = this.#now[name];
        this.#now[name] = outputs[state];
      }
      [this.#once, this.#calls] = [once, this.#calls + 1n];
      return outputs.filter((_, i) => model.outputs[i].state < 0);
    };
    const outputs = model.run({ ...this.#now, ...inputs, ...once }, { seed, into });
    if (!outputs.then) return finish(outputs);
    this.#busy = true;
    return outputs.then(finish).finally(() => (this.#busy = false));
  }

  get #lengthName() {
    const info = this.#states.find(({ role }) => role === LENGTH);
    if (!info) throw new Error("only a stream with a context has a length");
    return info.name;
  }

  #requireIdle() {
    if (this.#busy) throw new Error("the stream's last call has not ended; await it");
  }

  /** An encoder's output is passed at the first call, and sizes the states that hold its keys. */
  #takeOnce(inputs) {
    const given = this.#model.inputs.filter(({ name, role }) => role === ONCE && inputs[name]);
    if (given.length && this.length === 0) {
      this.reset();
      return Object.fromEntries(given.map(({ name }) => [name, inputs[name]]));
    }
    for (const { name } of given)
      if (inputs[name] !== this.#once[name])
        throw new Error(`input '${name}' cannot change within a stream; reset it first`);
    return this.#once;
  }

  #zeros(info, once) {
    const named = new Map();
    for (const { name, dimNames } of this.#model.inputs)
      once[name]?.shape?.forEach((extent, axis) => dimNames[axis] && named.set(dimNames[axis], extent));
    const shape = info.shape.map((extent, axis) =>
      extent >= 0 ? extent : (named.get(info.dimNames[axis]) ?? this.#batch),
    );
    if (this.#model.device && info.role !== LENGTH) return this.#model.zeros(info.type, shape);
    return { data: new info.array(count(shape)), shape };
  }
}

