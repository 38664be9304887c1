/** A tensor that stays on the GPU. */
export interface GpuTensor<Data = ArrayBufferView> {
  readonly buffer: GPUBuffer;
  readonly shape: number[];
  readonly type: string;
  write(data: Data): void;
  read(): Promise<Data>;
  destroy(): void;
}

/** A picture, which is resized to the input's shape. Its colours go from 0 to 1. */
export interface ImageInput {
  image: ImageBitmap | ImageData | HTMLImageElement | HTMLVideoElement | VideoFrame | HTMLCanvasElement | OffscreenCanvas;
  /** Needed if the input's height or width is dynamic. */
  shape?: number[];
  /** Subtracted from each channel, which is then divided by `std`. */
  mean?: number | number[];
  std?: number | number[];
  /** By default, the shape decides. */
  channelsLast?: boolean;
}

/** A buffer of the page's own must be on `model.device`, for STORAGE, COPY_SRC and COPY_DST. */
export type AnyInputs = {
  [Name in keyof Inputs]: Inputs[Name] | ImageInput | { buffer: GPUBuffer; shape: number[] };
};

export type GpuOutputs = { [I in keyof Outputs]: Outputs[I] extends Tensor<infer Data> ? GpuTensor<Data> : never };

export interface Model {
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  readonly backend: "webgpu" | "wasm";
  /** Only with WebGPU. */
  readonly device?: GPUDevice;
  zeros?(type: string, shape: number[]): GpuTensor;
  /** The outputs' shapes for inputs of these. An extent that depends on data is its bound, or -1. */
  query(shapes: Record<keyof Inputs, number[]>): number[][];
  /** Calls take turns. The inputs must stay as they are until the call ends. */
  run(inputs: AnyInputs, options?: RunOptions): Promise<Outputs>;
  /** Leaves all outputs on the GPU, in new tensors. */
  run(inputs: AnyInputs, options: RunOptions & { keep: true }): Promise<GpuOutputs>;
  /** Writes the outputs at these positions into the tensors there. */
  run(
    inputs: AnyInputs,
    options: RunOptions & { into: ({ buffer: GPUBuffer } | null | undefined)[] },
  ): Promise<(Outputs[number] | GpuTensor)[]>;
  /** For a model compiled with --streaming. Its states stay on the GPU. */
  stream(options?: StreamOptions): Stream<AnyInputs, Promise<Outputs[number][]>>;
  /** Frees what the model holds on the GPU. */
  close(): void;
}

export interface LoadOptions {
  /** "auto", the default, takes WebGPU if the page has it. */
  backend?: "auto" | "webgpu" | "wasm";
  /** By default, the .weights file beside the .wasm file. */
  weights?: string | URL | BufferSource;
  /** Called as the weights arrive, with their bytes. */
  onProgress?(progress: { loaded: number; total: number }): void;
  /** Whether the weights are kept in the browser's Cache Storage. The default is true. */
  cache?: boolean;
  /** The page's own device, in place of a new one. */
  device?: GPUDevice;
}

/** Loads the .wasm file beside this module, or the one at or in `source`. */
export function load(source?: string | URL | BufferSource, options?: LoadOptions): Promise<Model>;
