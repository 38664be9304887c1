// An image, a canvas or a video frame as an input. Both back ends resize it bilinearly, take its
// colours from 0 to 1, subtract `mean` and divide by `std`. One channel is the luma.

function describeImage(info, { image, shape, mean = 0, std = 1, channelsLast }) {
  const refuse = (reason) => {
    throw new Error(`input '${info.name}' cannot take an image: ${reason}`);
  };
  if (!shape && info.shape.lastIndexOf(-1) > 0) refuse("its size is dynamic, so it needs a shape");
  shape ??= info.shape.map(Math.abs);
  const axes = shape.length > 2 ? shape.slice(-3) : [1, ...shape];
  channelsLast ??= ![1, 3].includes(axes[0]) || (axes[0] === 1 && axes[2] === 3);
  const [channels, height, width] = channelsLast ? [axes[2], axes[0], axes[1]] : axes;
  if (info.type !== "float32") refuse(`it is ${info.type}, and not float32`);
  if (![1, 3].includes(channels) || count(shape) !== channels * height * width)
    refuse(`[${shape}] is not one picture of 1 or 3 channels`);
  const size = ["Width", "Height"].map(
    (side) => image[`video${side}`] ?? image[`natural${side}`] ?? image[`display${side}`] ?? image[side.toLowerCase()],
  );
  if (!(size[0] > 0 && size[1] > 0)) refuse("it is empty, or has not loaded");
  const [means, deviations] = [mean, std].map((given) => [0, 1, 2].map((c) => given[c] ?? given));
  if (![...means, ...deviations].every(Number.isFinite)) refuse("mean and std are a number, or three");
  const strides = channelsLast ? [channels, 1] : [1, height * width];
  return { image, shape, size, channels, height, width, strides, means, deviations };
}

const LUMA = [0.299, 0.587, 0.114];

function readImage({ image, shape, size, channels, height, width, strides, means, deviations }) {
  const context = new OffscreenCanvas(...size).getContext("2d");
  image instanceof ImageData ? context.putImageData(image, 0, 0) : context.drawImage(image, 0, 0, ...size);
  const pixels = context.getImageData(0, 0, ...size).data;
  const neighbours = (i, to, from) => {
    const at = Math.min(Math.max(((i + 0.5) * from) / to - 0.5, 0), from - 1);
    return [[Math.floor(at), 1 - (at % 1)], [Math.ceil(at), at % 1]];
  };
  const data = new Float32Array(count(shape));
  for (let point = 0; point < height * width; ++point) {
    const colour = [0, 0, 0];
    for (const [y, down] of neighbours(Math.floor(point / width), height, size[1]))
      for (const [x, across] of neighbours(point % width, width, size[0]))
        for (let c = 0; c < 3; ++c) colour[c] += (down * across * pixels[(y * size[0] + x) * 4 + c]) / 255;
    if (channels === 1) colour[0] = colour.reduce((sum, value, c) => sum + value * LUMA[c], 0);
    for (let c = 0; c < channels; ++c)
      data[point * strides[0] + c * strides[1]] = (colour[c] - means[c]) / deviations[c];
  }
  return { data, shape };
}

const IMAGE_SHADER = `
struct Job { mean: vec3f, channels: u32, deviation: vec3f, size: vec2u, strides: vec2u }
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<uniform> job: Job;
@group(0) @binding(2) var<storage, read_write> tensor: array<f32>;
fn pixel(x: f32, y: f32) -> vec3f { return textureLoad(picture, vec2u(vec2(x, y)), 0).rgb; }
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) point: vec3u) {
  if any(point.xy >= job.size) { return; }
  let size = vec2f(textureDimensions(picture));
  let at = clamp((vec2f(point.xy) + .5) * size / vec2f(job.size) - .5, vec2(0.), size - 1);
  let low = floor(at); let high = ceil(at); let share = at - low;
  var colour = mix(mix(pixel(low.x, low.y), pixel(high.x, low.y), share.x),
                   mix(pixel(low.x, high.y), pixel(high.x, high.y), share.x), share.y);
  if job.channels == 1 { colour.r = dot(colour, vec3(${LUMA})); }
  colour = (colour - job.mean) / job.deviation;
  for (var c = 0u; c < job.channels; c++) {
    tensor[(point.y * job.size.x + point.x) * job.strides.x + c * job.strides.y] = colour[c];
  }
}`;

/** Converts the images of one input on the GPU. */
class ImageReader {
  #texture;

  constructor(device) {
    this.device = device;
    const module = device.createShaderModule({ code: IMAGE_SHADER });
    this.pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
    this.job = device.createBuffer({ size: 48, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
  }

  encode(encoder, { image, size, channels, height, width, strides, means, deviations }, buffer) {
    const { device, pipeline } = this;
    if (this.#texture?.width !== size[0] || this.#texture.height !== size[1]) {
      const { TEXTURE_BINDING, COPY_DST, RENDER_ATTACHMENT } = GPUTextureUsage;
      const usage = TEXTURE_BINDING | COPY_DST | RENDER_ATTACHMENT;
      this.#texture?.destroy();
      this.#texture = device.createTexture({ size, format: "rgba8unorm", usage });
    }
    // Some adapters cannot copy from a video, and all can from a canvas.
    if (image.videoWidth ?? image.displayWidth) {
      const canvas = new OffscreenCanvas(...size);
      canvas.getContext("2d").drawImage(image, 0, 0, ...size);
      image = canvas;
    }
    device.queue.copyExternalImageToTexture({ source: image }, { texture: this.#texture }, size);
    const job = Uint32Array.of(0, 0, 0, channels, 0, 0, 0, 0, width, height, ...strides);
    [means, deviations].forEach((three, i) => new Float32Array(job.buffer).set(three, 4 * i));
    device.queue.writeBuffer(this.job, 0, job);
    const resources = [this.#texture.createView(), { buffer: this.job }, { buffer }];
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindAll(device, pipeline, resources));
    pass.dispatchWorkgroups(Math.ceil(width / 8), Math.ceil(height / 8));
    pass.end();
  }

  destroy() {
    this.#texture?.destroy();
    this.job.destroy();
  }
}

