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

export interface StreamOptions {
  /** How many sequences go through the stream together. The default is 1. */
  batch?: number;
  seed?: number | bigint;
}

/** A model's inputs and outputs without its states. A call that fails leaves those as they were. */
export interface Stream<Given, Result> {
  run(inputs: Partial<Given>): Result;
  /** Starts a new sequence. */
  reset(): void;
  /** With a context: how many tokens it has taken. */
  readonly length: number;
  /** With a context: forgets all but the first `length` tokens. */
  rewind(length: number): void;
}

