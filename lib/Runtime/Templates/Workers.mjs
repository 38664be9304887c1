const [MOST_THREADS, STACK_BYTES, SHARED_PAGES] = [64, 1 << 20, 1 << 15];

const hasThreads = (module) => WebAssembly.Module.imports(module).length > 0;

/** JavaScript cannot ask how large a memory the module needs, so it grows until it fits. */
async function instantiate(module) {
  if (!hasThreads(module)) return WebAssembly.instantiate(module);
  const memory = new WebAssembly.Memory({ initial: 32, maximum: SHARED_PAGES, shared: true });
  for (;;) {
    try {
      return await WebAssembly.instantiate(module, { env: { memory } });
    } catch (error) {
      const pages = memory.buffer.byteLength / 65536;
      if (!(error instanceof WebAssembly.LinkError) || pages === SHARED_PAGES) throw error;
      memory.grow(Math.min(pages / 4, SHARED_PAGES - pages) | 0);
    }
  }
}

/** Runs on a worker, until the model is destroyed. */
function work({ module, memory, index, stack }) {
  const { exports } = new WebAssembly.Instance(module, { env: { memory } });
  exports.__stack_pointer.value = stack;
  exports.nnrt_work(index);
}

/** A call never waits for a worker to start, so neither does this. Their stacks lie from `base` on. */
async function startWorkers(module, memory, count, base) {
  const node = globalThis.Worker ? null : await import("node:worker_threads");
  return Array.from({ length: count }, (_, index) => {
    const job = { module, memory, index, stack: base + (index + 1) * STACK_BYTES };
    if (node) {
      const code = `(${work})(require("node:worker_threads").workerData)`;
      const worker = new node.Worker(code, { eval: true, execArgv: [], workerData: job });
      worker.unref();
      return worker;
    }
    const code = `onmessage = ({ data }) => (${work})(data)`;
    const worker = new Worker(URL.createObjectURL(new Blob([code], { type: "text/javascript" })));
    worker.postMessage(job);
    return worker;
  });
}

