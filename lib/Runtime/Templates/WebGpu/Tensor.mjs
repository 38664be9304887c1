/** WebGPU's default limit, which also bounds a tensor. */
const MOST_BINDING_BYTES = 1 << 27;

function createStorage(device, bytes) {
  const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
  return device.createBuffer({ size: roundUp(bytes || 1, 16), usage: STORAGE | COPY_SRC | COPY_DST });
}

const createReadable = (device, size) =>
  device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });

/** A queue takes only whole words. */
function writeBytes(device, buffer, data) {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const whole = bytes.length - (bytes.length % 4);
  device.queue.writeBuffer(buffer, 0, bytes, 0, whole);
  if (whole < bytes.length)
    device.queue.writeBuffer(buffer, whole, Uint8Array.of(...bytes.subarray(whole), 0, 0, 0), 0, 4);
}

/** A tensor that stays on the GPU. */
class GpuTensor {
  #device;

  constructor(device, type, shape, buffer) {
    this.#device = device;
    this.array = TYPES.find((entry) => entry?.[0] === type)?.[1];
    if (!this.array) throw new Error(`there is no element type '${type}'`);
    const bytes = countBytes(this, shape);
    if (!(bytes <= MOST_BINDING_BYTES)) throw new Error("a tensor on the GPU has at most 128 MB");
    Object.assign(this, { type, shape: [...shape], buffer: buffer ?? createStorage(device, bytes) });
  }

  write(data) {
    checkData({ ...this, name: "data" }, { data, shape: this.shape });
    writeBytes(this.#device, this.buffer, data);
  }

  async read() {
    const [device, size] = [this.#device, roundUp(countBytes(this, this.shape), 4)];
    const copy = createReadable(device, size);
    try {
      await watch(device, () => {
        const encoder = device.createCommandEncoder();
        encoder.copyBufferToBuffer(this.buffer, 0, copy, 0, size);
        device.queue.submit([encoder.finish()]);
        return copy.mapAsync(GPUMapMode.READ);
      });
      return new this.array(copy.getMappedRange().slice(0, countBytes(this, this.shape)));
    } finally {
      copy.destroy();
    }
  }

  destroy() {
    this.buffer.destroy();
  }
}

/** Why each device that was lost was. */
const losses = new WeakMap();

/** WebGPU reports errors aside from the calls that make them. This rejects with them. */
async function watch(device, work) {
  const scopes = ["validation", "out-of-memory", "internal"];
  for (const scope of scopes) device.pushErrorScope(scope);
  const working = (async () => work())();
  const reports = scopes.map(() => device.popErrorScope());
  const [outcome] = await Promise.allSettled([working]);
  const error = (await Promise.all(reports)).find(Boolean);
  // A mapping may be refused before the loss is announced.
  if (outcome.reason?.name === "AbortError")
    await Promise.race([device.lost, new Promise((resolve) => setTimeout(resolve, 1000))]);
  if (losses.has(device))
    throw new Error(`the GPU device was lost (${losses.get(device)}); load the model again`);
  if (error) throw new Error(`WebGPU failed: ${error.message}`);
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value;
}

