// A file of weights is a header, which names them by their hash, and then their bytes.

const CACHE_NAME = "nn-mlir";

/** Passes the weights to `take(offset, bytes)` as they arrive, and returns all of the file's chunks. */
async function receiveWeights(body, { header, bytes: total }, label, take, onProgress) {
  const [reader, chunks] = [body.getReader(), []];
  const refuse = (reason) => {
    reader.cancel().catch(() => {});
    throw new Error(`cannot use ${label} as the weights: ${reason}`);
  };
  let [start, loaded] = ["", 0];
  onProgress?.({ loaded, total });
  for (;;) {
    const { done, value } = await reader.read().catch((error) => refuse(`the download failed: ${error.message}`));
    if (done) break;
    chunks.push(value);
    const headerBytes = Math.min(header.length - start.length, value.length);
    start += String.fromCharCode(...value.subarray(0, headerBytes));
    if (!header.startsWith(start))
      refuse(header.startsWith(start.slice(0, 8)) ? "it is from another compile" : "it is not a file of weights");
    const data = value.subarray(headerBytes);
    if (loaded + data.length > total) refuse(`it is longer than their ${total} bytes`);
    take(loaded, data);
    loaded += data.length;
    onProgress?.({ loaded, total });
  }
  if (start !== header || loaded < total) refuse(`it ends after ${loaded} of ${total} bytes`);
  return chunks;
}

/** The browser's HTTP cache drops large files, so these go in its Cache Storage, by their hash. */
async function loadWeights(source, manifest, take, { onProgress, cache = true }) {
  const receive = (body, label) => receiveWeights(body, manifest, label, take, onProgress);
  const isRemote = (typeof source === "string" || source instanceof URL) && !isPath(source);
  if (!isRemote || /^file:/i.test(source))
    return void (await receive(new Blob([await read(source)]).stream(), "the data given"));

  const url = new URL(source, globalThis.location?.href);
  const key = new URL(url);
  key.search = manifest.header;
  // A page may be forbidden storage, and then only loads more slowly.
  const store = cache && /^http/.test(url) && (await globalThis.caches?.open(CACHE_NAME).catch(() => {}));
  const kept = store && (await store.match(key));
  if (kept && (await receive(kept.body, url).catch(() => {}))) return;
  const response = await fetch(url, { cache: "no-cache" }).catch((error) => {
    throw new Error(`cannot fetch ${url}: ${error.message}`);
  });
  if (!response.ok) throw new Error(`cannot fetch ${url}: HTTP status ${response.status}`);
  const chunks = await receive(response.body, url);
  if (!store) return;
  await store.delete(key, { ignoreSearch: true });
  await store.put(key, new Response(new Blob(chunks))).catch(() => {});
}

/** Returns the buffers that hold the weights, each with its `start` in them. */
async function uploadWeights(device, source, manifest, options) {
  const pieces = await watch(device, () =>
    manifest.cuts.map((start, i) => {
      const size = (manifest.cuts[i + 1] ?? manifest.bytes) - start;
      const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC;
      const buffer = device.createBuffer({ size, usage, mappedAtCreation: true });
      return { start, buffer, bytes: new Uint8Array(buffer.getMappedRange()) };
    }),
  );
  const take = (offset, data) => {
    for (const { start, bytes } of pieces) {
      const [from, to] = [Math.max(start, offset), Math.min(start + bytes.length, offset + data.length)];
      if (from < to) bytes.set(data.subarray(from - offset, to - offset), from - start);
    }
  };
  try {
    await loadWeights(source, manifest, take, options);
  } catch (error) {
    for (const { buffer } of pieces) buffer.destroy();
    throw error;
  }
  for (const { buffer } of pieces) buffer.unmap();
  return pieces;
}

