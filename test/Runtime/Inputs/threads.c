// The default pool and the host's parallel-for. The model is lowered.mlir.

#include "check.h"
#include "scale.h"

#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kLength = 10 };

/// Checks the result, and returns into how many ranges the work was split.
static int run(nn_model *model, float seed) {
  float x[kLength], y[kLength];
  int64_t ranges[kLength];
  char workspace[256];
  for (int i = 0; i < kLength; ++i)
    x[i] = seed + i;
  // Denormals are zero on every thread.
  x[kLength - 1] = 1e-40f;
  nn_tensor input = {x, NN_FLOAT32, 1, {kLength}};
  nn_tensor outputs[] = {{y, NN_FLOAT32, 1, {kLength}},
                         {ranges, NN_INT64, 1, {kLength}}};
  CHECK_OK(scale_run(model, &input, outputs, workspace, sizeof workspace));
  int count = 0;
  for (int i = 0; i < kLength; ++i) {
    CHECK(y[i] == (i + 1 < kLength ? 3 * x[i] : 0));
    count += ranges[i] == i;
  }
  return count;
}

static void *runMany(void *model) {
  for (int i = 0; i < 20000; ++i)
    run(model, i);
  return NULL;
}

typedef struct Part {
  void (*task)(void *closure, int32_t index);
  void *closure;
  int32_t index;
} Part;

static void *runPart(void *argument) {
  Part *part = argument;
  part->task(part->closure, part->index);
  return NULL;
}

/// Backwards and one at a time, which would hang if tasks waited for each
/// other.
static void parallelFor(void *calls, void (*task)(void *, int32_t),
                        void *closure, int32_t count) {
  ++*(int *)calls;
  while (count--) {
    pthread_t thread;
    Part part = {task, closure, count};
    CHECK(!pthread_create(&thread, NULL, runPart, &part) &&
          !pthread_join(thread, NULL));
  }
}

int main(void) {
  nn_model *model;
  nn_options options = {.size = sizeof options, .threads = 3};
  CHECK_OK(scale_create(&options, &model));
  CHECK(run(model, 1) == 3);

  pthread_t callers[8];
  for (int i = 0; i < 8; ++i)
    CHECK(!pthread_create(&callers[i], NULL, runMany, model));
  for (int i = 0; i < 8; ++i)
    CHECK(!pthread_join(callers[i], NULL));

  // Between calls the workers sleep.
  clock_t before = clock();
  usleep(200000);
  CHECK(clock() - before < CLOCKS_PER_SEC / 50);

  // A forked child has no workers, and does their share itself.
  if (fork() == 0) {
    CHECK(run(model, 2) == 3);
    scale_destroy(model);
    _exit(0);
  }
  int result;
  CHECK(wait(&result) > 0 && result == 0);
  scale_destroy(model);

  int calls = 0;
  options = (nn_options){.size = sizeof options,
                         .threads = 16,
                         .parallel_for = parallelFor,
                         .parallel_for_user = &calls};
  CHECK_OK(scale_create(&options, &model));
  CHECK(run(model, 3) == kLength && calls == 1);
  scale_destroy(model);
}
