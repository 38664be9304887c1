// Extents that depend on data. `picks` gives the positive elements of x, and
// `counts` gives the squares below n * n.

#include "counts.h"
#include "picks.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int calls, live, refused;
} Allocator;

static void *allocate(void *user, size_t bytes) {
  Allocator *allocator = user;
  if (++allocator->calls == allocator->refused)
    return NULL;
  ++allocator->live;
  return malloc(bytes);
}

static void release(void *user, void *memory) {
  --((Allocator *)user)->live;
  free(memory);
}

static nn_call_options with(Allocator *allocator) {
  return (nn_call_options){.size = sizeof(nn_call_options),
                           .allocate = allocate,
                           .release = release,
                           .user = allocator};
}

static void checkBounded(void) {
  float x[] = {1, -2, 3, -4}, y[4];
  nn_tensor input = {x, NN_FLOAT32, 1, {4}}, output = {.data = y};
  nn_model *model;
  size_t bytes;
  assert(!picks_create(NULL, &model).code);
  assert(!picks_query(model, &input, &output, &bytes).code);
  assert(output.shape[0] == 4);
  void *workspace = malloc(bytes);

  nn_status status = picks_run(model, &input, &output, workspace, bytes);
  assert(status.code == NN_INVALID_SHAPE && strstr(status.message, "invoke"));
  Allocator allocator = {0};
  nn_call_options options = with(&allocator);
  assert(
      !picks_invoke(model, &input, &output, workspace, bytes, &options).code);
  assert(output.data == y && output.shape[0] == 2 && y[0] == 1 && y[1] == 3);
  assert(allocator.calls == 0 && options.workspace_wanted == bytes);

  // A shape from the last call says nothing of the room for this one.
  assert(picks_invoke(model, &input, &output, workspace, bytes, NULL).code ==
         NN_INVALID_SHAPE);
  free(workspace);
  picks_destroy(model);
}

/// Calls with a workspace of `bytes`, or of what the query says if that is
/// more.
static int32_t count(nn_model *model, int64_t n, size_t bytes,
                     nn_call_options *options) {
  nn_tensor input = {&n, NN_INT64, 0, {0}}, output;
  size_t least;
  assert(!counts_query(model, &input, &output, &least).code);
  assert(output.shape[0] == -1 && nn_tensor_bytes(&output) == 0);
  bytes = bytes > least ? bytes : least;
  void *workspace = malloc(bytes);
  int32_t code =
      counts_invoke(model, &input, &output, workspace, bytes, options).code;
  free(workspace);
  if (code)
    return code;
  assert(output.shape[0] == n);
  for (int64_t i = 0; i < n; ++i)
    assert(((int64_t *)output.data)[i] == i * i);
  options ? options->release(options->user, output.data) : free(output.data);
  return code;
}

static void checkUnbounded(void) {
  nn_model *model;
  assert(!counts_create(NULL, &model).code);
  assert(!count(model, 0, 0, NULL) && !count(model, 1000, 0, NULL));

  Allocator allocator = {0};
  nn_call_options options = with(&allocator);
  assert(!count(model, 1000, 0, &options) && allocator.live == 0);
  int calls = allocator.calls;
  assert(calls > 1);
  // With the workspace that it wanted, only the output is allocated.
  assert(!count(model, 1000, options.workspace_wanted, &options));
  assert(allocator.calls == calls + 1);

  for (int refused = 1; refused <= calls; ++refused) {
    allocator = (Allocator){.refused = refused};
    assert(count(model, 1000, 0, &options) == NN_OUT_OF_MEMORY);
    assert(allocator.live == 0);
  }
  allocator = (Allocator){0};
  options.memory_limit = 4000;
  assert(count(model, 1000, 0, &options) == NN_OUT_OF_MEMORY);
  assert(!count(model, 10, 0, &options) && allocator.live == 0);
  options.release = NULL;
  assert(count(model, 10, 0, &options) == NN_INVALID_ARGUMENT);
  counts_destroy(model);
}

int main(void) {
  checkBounded();
  checkUnbounded();
}
