/** A dense, row-major tensor. */
export interface Tensor<Data> {
  data: Data;
  shape: number[];
}

export interface TensorInfo {
  name: string;
  /** NumPy's name for the element type. */
  type: string;
  /** -1 for an extent that is chosen at run time. */
  shape: number[];
  /** For the state of a streaming model, the position of its counterpart; otherwise -1. */
  state: number;
}

export interface Inputs {
@INPUTS@}

export type Outputs = [
@OUTPUTS@];

export interface RunOptions {
  /** Decides the call's random numbers. Without it, a model's calls take 0, 1, 2 and so on. */
  seed?: number | bigint;
  /** The most bytes for tensors whose size has no bound. The default is 1 GiB. */
  memoryLimit?: number;
}

export interface Model {
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  /** How many threads share a call. */
  readonly threads: number;
  /** Ends the workers. The model goes on with one thread. */
  close(): void;
  /** Throws an Error that names the cause if the inputs do not fit the model. */
  run(inputs: Inputs, options?: RunOptions): Outputs;
}

export interface LoadOptions {
  /** The most threads, for a model compiled with --wasm-threads. The default is one per core. */
  threads?: number | "auto";
}

/**
 * Loads the .wasm file beside this module, or the one at or in `source`. A relative path starts
 * at the page in a browser, and at the working directory in Node.
 */
export function load(source?: string | URL | BufferSource, options?: LoadOptions): Promise<Model>;
