/* speak OUT.wav ID...: turns phoneme ids into speech, with a Piper voice. */

#include "voice.h"

#include <stdio.h>
#include <stdlib.h>

/* `audio.sample_rate` in the voice's .json file. */
enum { kSampleRate = 22050 };

static void check(nn_status status) {
  if (status.code == NN_OK)
    return;
  fprintf(stderr, "error: %s\n", status.message);
  exit(1);
}

/* WAV is little-endian. */
static void put(FILE *file, uint32_t value, int bytes) {
  for (int i = 0; i < bytes; ++i)
    fputc((int)(value >> 8 * i & 0xff), file);
}

/* One channel of 16-bit samples. Returns 0 on success. */
static int write_wav(const char *path, const float *samples, uint32_t count) {
  FILE *file = fopen(path, "wb");
  if (!file)
    return 1;
  fputs("RIFF", file);
  put(file, 36 + 2 * count, 4);
  fputs("WAVEfmt ", file);
  put(file, 16, 4);
  put(file, 1, 2); /* integers */
  put(file, 1, 2); /* channels */
  put(file, kSampleRate, 4);
  put(file, 2 * kSampleRate, 4);
  put(file, 2, 2);
  put(file, 16, 2);
  fputs("data", file);
  put(file, 2 * count, 4);
  for (uint32_t i = 0; i < count; ++i)
    put(file, (uint32_t)(int32_t)(samples[i] * 32767), 2);
  int failed = ferror(file);
  return fclose(file) || failed;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fputs("usage: speak OUT.wav ID...\n", stderr);
    return 1;
  }
  int64_t length = argc - 2, ids[length];
  for (int64_t i = 0; i < length; ++i)
    ids[i] = strtoll(argv[i + 2], NULL, 10);
  /* The noise of the voice, its slowness, and the noise of its rhythm. */
  float scales[] = {0.667f, 1, 0.8f};
  nn_tensor inputs[] = {{ids, NN_INT64, 2, {1, length}},
                        {&length, NN_INT64, 1, {1}},
                        {scales, NN_FLOAT32, 1, {3}}};

  nn_model *model;
  nn_tensor wave;
  size_t bytes;
  check(voice_create(NULL, &model));
  /* The wave's last extent is -1: the model decides how long each sound is. */
  check(voice_query(model, inputs, &wave, &bytes));
  void *workspace = malloc(bytes);
  check(voice_invoke(model, inputs, &wave, workspace, bytes, NULL));

  int failed = write_wav(argv[1], wave.data, (uint32_t)wave.shape[3]);
  if (failed)
    perror(argv[1]);
  free(wave.data);
  free(workspace);
  voice_destroy(model);
  return failed;
}
