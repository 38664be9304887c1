// GPT-2's tokenizer: words are cut into bytes, and neighbours merge in a learnt order.

const WORD = /'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+/gu;

/** The vocabulary spells each byte as a visible character. */
let hidden = 0;
const LETTERS = Array.from({ length: 256 }, (_, byte) =>
  String.fromCharCode(byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173 ? 256 + hidden++ : byte),
);

export class Tokenizer {
  /** Takes the contents of a tokenizer.json. */
  constructor({ model }) {
    this.ids = new Map(Object.entries(model.vocab));
    this.tokens = new Map([...this.ids].map(([token, id]) => [id, token]));
    this.ranks = new Map(model.merges.map((pair, rank) => [[pair].flat().join(" "), rank]));
  }

  encode(text) {
    return (text.match(WORD) ?? []).flatMap((word) => {
      const parts = Array.from(new TextEncoder().encode(word), (byte) => LETTERS[byte]);
      for (;;) {
        const ranks = parts.slice(1).map((next, i) => this.ranks.get(`${parts[i]} ${next}`) ?? Infinity);
        const first = Math.min(...ranks);
        if (first === Infinity) return parts.map((part) => this.ids.get(part));
        const at = ranks.indexOf(first);
        parts.splice(at, 2, parts[at] + parts[at + 1]);
      }
    });
  }

  decode(ids) {
    const letters = ids.map((id) => this.tokens.get(id)).join("");
    return new TextDecoder().decode(Uint8Array.from(letters, (letter) => LETTERS.indexOf(letter)));
  }
}
