// Models of one variant share its packed weights. The model multiplies
// 4 x 1024 by 1024 x 2048.

#include "check.h"
#include "dense.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { kRows = 4, kDepth = 1024, kColumns = 2048, kModels = 4 };

/// How many copies of the weights malloc has handed out.
static size_t countCopies(void) {
  struct mallinfo2 info = mallinfo2();
  return (info.uordblks + info.hblkhd) / (kDepth * kColumns * sizeof(float));
}

static void *create(void *model) {
  nn_options options = {.size = sizeof options, .threads = 2};
  CHECK_OK(dense_create(&options, model));
  return NULL;
}

static void run(nn_model *model, float *y) {
  static float x[kRows * kDepth];
  for (int i = 0; i < kRows * kDepth; ++i)
    x[i] = i % 7;
  nn_tensor input = {x, NN_FLOAT32, 2, {kRows, kDepth}};
  nn_tensor output = {y, NN_FLOAT32, 2, {kRows, kColumns}};
  CHECK_OK(dense_run(model, &input, &output, NULL, 0));
}

int main(void) {
  nn_model *models[kModels], *plain;
  pthread_t threads[kModels];
  for (int i = 0; i < kModels; ++i)
    CHECK(!pthread_create(&threads[i], NULL, create, &models[i]));
  for (int i = 0; i < kModels; ++i)
    pthread_join(threads[i], NULL);
  CHECK(countCopies() == 1);

  setenv("NN_CPU_DISABLE", "avx", 1);
  create(&plain);
  CHECK(countCopies() == (__builtin_cpu_supports("avx2") ? 2 : 1));
  dense_destroy(plain);

  static float first[kRows * kColumns], later[kRows * kColumns];
  run(models[0], first);
  for (int i = 0; i < kModels; ++i) {
    CHECK(countCopies() == 1);
    run(models[i], later);
    CHECK(!memcmp(first, later, sizeof first));
    dense_destroy(models[i]);
  }
  CHECK(countCopies() == 0);
}
