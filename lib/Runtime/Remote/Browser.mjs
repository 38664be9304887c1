// Runs a WebGPU artifact on the loader's behalf, in Chromium. It only passes bytes between the
// loader's socket and Page.mjs. SCRIPTS, which comes before it, has the files that the page imports.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createReadStream, writeSync } from "node:fs";
import { createServer } from "node:http";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

const [SOCKET, ARTIFACT, NO_DEVICE] = [3, 4, 7];
const [backend] = process.argv.slice(1);
// Other users of this machine can reach the port.
const root = `/${randomUUID()}/`;

function fail(reason) {
  const message = Buffer.from(reason);
  writeSync(SOCKET, Buffer.concat([Buffer.from(Uint32Array.of(NO_DEVICE, message.length, 0, 0).buffer), message]));
  process.exit(1);
}

const loader = new Socket({ fd: SOCKET }).on("close", () => process.exit(0));

async function exchange(request, response) {
  response.on("close", () => response.writableEnded || fail("the page that runs the model has ended"));
  for await (const chunk of request) loader.write(chunk);
  let bytes;
  while (!(bytes = loader.read())) await once(loader, "readable");
  response.end(bytes);
}

const server = createServer((request, response) => {
  const name = request.url.startsWith(root) ? request.url.slice(root.length) : "absent";
  clearTimeout(patience);
  if (name === "exchange") return exchange(request, response);
  if (name === "model.wasm") return createReadStream(`/proc/self/fd/${ARTIFACT}`).pipe(response);
  if (Object.hasOwn(SCRIPTS, name)) return response.setHeader("content-type", "text/javascript").end(SCRIPTS[name]);
  if (name) return response.writeHead(404).end();
  response.setHeader("content-type", "text/html").end('<link rel="icon" href="data:,"><script type="module" src="Page.mjs"></script>');
});
await once(server.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${server.address().port}${root}#${encodeURIComponent(backend)}`;
const patience = setTimeout(() => fail("the browser did not open the model's page within two minutes"), 120e3);

const browser = process.env.NN_BROWSER?.trim() || "chromium";
if (/^http:/.test(browser)) {
  await fetch(`${browser}/json/new?${encodeURIComponent(url)}`, { method: "PUT" }).catch((error) =>
    fail(`cannot reach the browser at ${browser}: ${error.cause?.message ?? error.message}`),
  );
} else {
  const profile = join(tmpdir(), `nn-browser-${randomUUID()}`);
  const flags = [
    ...["--headless", "--enable-unsafe-webgpu", "--disable-gpu-watchdog", "--no-first-run"],
    ...["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    // The browser ends with its pipe, and so with this process, however that is stopped.
    ...["--remote-debugging-pipe", `--user-data-dir=${profile}`],
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
  ];
  const command = ["-c", '"$@"; rm -rf "$0"', profile, ...browser.split(/\s+/), ...flags, url];
  const stdio = ["ignore", "ignore", "ignore", "pipe", "pipe"];
  spawn("sh", command, { stdio, detached: true }).on("exit", () =>
    fail(`cannot run ${browser}, which runs WebGPU models here; Debian has it in chromium`),
  );
}
