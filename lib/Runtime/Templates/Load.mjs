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
  if (WebAssembly.Module.customSections(module, "nn-mlir.webgpu").length)
    throw new Error("this model is for WebGPU; load it with the module that was written beside it");
  return CpuModel.create(module, await chooseThreads(module, threads));
}
