import { Tokenizer } from "./tokenizer.mjs";

const fetchJson = async (name) => (await fetch(name)).json();
const best = (scores) => scores.reduce((top, score, i) => (score > scores[top] ? i : top), 0);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** One model, and the part of the page that shows it. */
class Panel {
  #model;

  constructor(name) {
    this.name = name;
    this.section = document.getElementById(name);
  }

  find(selector) {
    return this.section.querySelector(selector);
  }

  async #load() {
    const onProgress = ({ loaded, total }) => {
      this.find("progress").value = loaded / total;
      this.find("small").textContent = `${(loaded / 1e6).toFixed(1)} of ${(total / 1e6).toFixed(1)} MB`;
    };
    return (await import(`./${this.name}.mjs`)).load(undefined, { onProgress });
  }

  /** `work` takes the model, and a function that times a call. */
  async use(work) {
    this.section.ariaBusy = this.find("button").disabled = true;
    try {
      const model = await (this.#model ??= this.#load());
      await work(model, async (call) => {
        const start = performance.now();
        const outputs = await call();
        this.find("small").textContent = `${model.backend}, ${(performance.now() - start).toFixed(1)} ms a call`;
        return outputs[0].data;
      });
    } catch (error) {
      this.#model = undefined;
      this.show(error.message);
    }
    this.section.ariaBusy = this.find("button").disabled = false;
  }

  show(text) {
    this.find("output").textContent = text;
  }
}

const digits = new Panel("digits");
const canvas = digits.find("canvas");
const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: "white", lineWidth: 3, lineCap: "round" });
const locate = (event) => [event.offsetX, event.offsetY].map((at) => (at * canvas.width) / canvas.clientWidth);
let last;
canvas.onpointerdown = (event) => (last = locate(event));
canvas.onpointermove = (event) => {
  if (!event.buttons || !last) return;
  pen.beginPath();
  pen.moveTo(...last);
  pen.lineTo(...(last = locate(event)));
  pen.stroke();
};
canvas.onpointerup = () =>
  digits.use(async (model, time) => {
    // The model's ink goes from 0 to 16.
    const shares = await time(() => model.run({ images: { image: canvas, std: 1 / 16 } }));
    digits.show(`This is a ${best(shares)} (${percent(Math.max(...shares))}).`);
  });
digits.find("button").onclick = () => {
  pen.fillRect(0, 0, canvas.width, canvas.height);
  digits.show("");
};
digits.find("button").click();

const resnet = new Panel("resnet");
const image = resnet.find("img");
resnet.find("button").onclick = () =>
  resnet.use(async (model, time) => {
    const [labels] = await Promise.all([fetchJson("labels.json"), image.decode()]);
    const picture = { image, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
    const logits = await time(() => model.run({ [model.inputs[0].name]: picture }));
    const total = logits.reduce((sum, logit) => sum + Math.exp(logit), 0);
    const top = [...logits.keys()].sort((a, b) => logits[b] - logits[a]).slice(0, 3);
    resnet.show(top.map((i) => `${labels[i]} (${percent(Math.exp(logits[i]) / total)})`).join("\n"));
  });
resnet.find("input").onchange = ({ target }) => {
  if (!target.files.length) return;
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(target.files[0]);
  resnet.find("button").click();
};

const writer = new Panel("writer");
let tokenizer;
writer.find("button").onclick = () =>
  writer.use(async (model, time) => {
    tokenizer ??= new Tokenizer(await fetchJson("tokenizer.json"));
    const ids = tokenizer.encode(writer.find("textarea").value);
    if (!ids.length) return writer.show("Type some text first.");
    const stream = model.stream();
    try {
      for (let fresh = ids, left = writer.find("input").valueAsNumber; left > 0; --left) {
        const input_ids = { data: BigInt64Array.from(fresh, BigInt), shape: [1, fresh.length] };
        fresh = [best(await time(() => stream.run({ input_ids })))];
        ids.push(...fresh);
        writer.show(tokenizer.decode(ids));
        // On WebAssembly, nothing else would let the page be drawn.
        await new Promise((resolve) => setTimeout(resolve));
      }
    } finally {
      stream.reset();
    }
  });
