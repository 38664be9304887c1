"""generate.py NAME MODEL.so PROMPT: continues a text, with the likeliest token each time."""

import sys

import nn_mlir
from tokenizers import Tokenizer

name, artifact, prompt = sys.argv[1:]
tokenizer = Tokenizer.from_pretrained(name)
stream = nn_mlir.load(artifact).stream()

ids = new = tokenizer.encode(prompt).ids
for _ in range(32):
    logits = stream(input_ids=[new])
    new = [int(logits[0, -1].argmax())]
    ids = ids + new
print(tokenizer.decode(ids))
