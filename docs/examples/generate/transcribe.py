"""transcribe.py SPEECH.wav: writes down up to 30 seconds of English, with Whisper."""

import sys
import wave

import nn_mlir
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

NAME, CONTEXT = "Xenova/whisper-tiny", 448

with wave.open(sys.argv[1]) as file:
    if file.getparams()[:3] != (1, 2, 16000):
        sys.exit("the file must have one channel of 16-bit samples at 16 kHz")
    samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
features = WhisperFeatureExtractor.from_pretrained(NAME)(samples, sampling_rate=16000)

encoder = nn_mlir.compile(hf_hub_download(NAME, "onnx/encoder_model.onnx"))
decoder = hf_hub_download(NAME, "onnx/decoder_model_merged.onnx")
stream = nn_mlir.compile(decoder, streaming=True, context=CONTEXT, last_token=True).stream()

tokenizer = Tokenizer.from_pretrained(NAME)
marks = ("startoftranscript", "en", "transcribe", "notimestamps", "endoftext")
*start, end = (tokenizer.token_to_id(f"<|{mark}|>") for mark in marks)
# These files also return their attention weights.
speech, *_ = encoder(features["input_features"])
# The first call computes the keys and values of the speech, and the stream keeps them.
logits, *_ = stream(input_ids=[start], encoder_hidden_states=speech)
ids = []
while (token := int(logits[0, -1].argmax())) != end and stream.length < CONTEXT:
    ids.append(token)
    logits, *_ = stream(input_ids=[[token]])
print(tokenizer.decode(ids).strip())
