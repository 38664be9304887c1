export interface Model {
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  /** How many threads share a call. */
  readonly threads: number;
  /** Ends the workers. The model goes on with one thread. */
  close(): void;
  /** Throws an Error that names the cause if the inputs do not fit the model. */
  run(inputs: Inputs, options?: RunOptions): Outputs;
  /** For a model compiled with --streaming. */
  stream(options?: StreamOptions): Stream<Inputs, Outputs[number][]>;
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
