// The host program only computes with addresses, so those on the GPU are made up. The weights' lie
// below ARENA, and all others from it on.

const ARENA = 2 ** 31;
/** Where workgroups leave the parts of their sums. */
const PARTS = ARENA;
const MOST_READS = 1 << 16;

/**
 * What the host program asks for in one pass through it. It cannot wait for the GPU, so when it
 * needs a value the pass ends. The next starts again from the top, with the values that are `known`.
 */
class Trace {
  steps = [];
  checks = [];
  /** The element that the pass ended on. */
  wanted;
  isOneOff = false;
  #reads = 0;

  /** With `failingCheck`, the check that has so many before it fails, which gives its message. */
  constructor(known, failingCheck = -1) {
    Object.assign(this, { known, failingCheck });
  }

  /** What comes before the last known value has run already. */
  #add(step) {
    if (this.#reads === this.known.length && !this.wanted) this.steps.push(step);
    this.last = step;
  }

  /** The host program's imports. `get` gives the pass that is under way. */
  static imports(get, fits) {
    return {
      nnrt_dispatch: (_, shader, x, y) =>
        get().#add({ shader: Number(shader), groups: [Number(x), Number(y)], bindings: [], words: [] }),
      nnrt_bind: (_, address, bytes, written) =>
        void get().last.bindings.push({ address: address >>> 0, bytes: Number(bytes), written: written > 0 }),
      nnrt_push: (_, position, word) => void (get().last.words[position] = word),
      nnrt_fits: (_, shader) => fits(Number(shader)),
      nnrt_scratch: () => PARTS,
      nnrt_move: (from, to, bytes) => bytes && get().#add({ from: from >>> 0, to: to >>> 0, bytes: Number(bytes) }),
      nnrt_note_one_off: () => void (get().isOneOff = true),
      nnrt_is_healthy: () => !get().wanted,
      nnrt_check(_, address, expected) {
        const trace = get();
        trace.checks.push(Number(expected));
        trace.#add({ element: address >>> 0, bytes: 1 });
        return trace.checks.length !== trace.failingCheck + 1;
      },
      nnrt_read(_, address, bytes) {
        const trace = get();
        trace.isOneOff = true;
        if (trace.#reads < trace.known.length) return trace.known[trace.#reads++];
        trace.#add({ element: address >>> 0, bytes: Number(bytes) });
        trace.wanted ??= trace.last;
        return 0n;
      },
    };
  }
}

