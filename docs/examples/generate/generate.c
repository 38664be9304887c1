/* generate COUNT ID...: prints the likeliest COUNT tokens after the given ones.
 * The model is compiled with --streaming, --context and --last-token. */

#include "lm.h"

#include <stdio.h>
#include <stdlib.h>

static void check(nn_status status) {
  if (status.code == NN_OK)
    return;
  fprintf(stderr, "error: %s\n", status.message);
  exit(1);
}

/* A tensor of zeros, for a batch of one. */
static nn_tensor allocate(const nn_tensor_info *info) {
  nn_tensor tensor = {NULL, info->type, info->rank, {0}};
  for (int axis = 0; axis < info->rank; ++axis)
    tensor.shape[axis] = info->shape[axis] < 0 ? 1 : info->shape[axis];
  tensor.data = calloc(1, nn_tensor_bytes(&tensor));
  return tensor;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fputs("usage: generate COUNT ID...\n", stderr);
    return 1;
  }
  int64_t ids[argc];
  for (int i = 2; i < argc; ++i)
    ids[i - 2] = strtoll(argv[i], NULL, 10);

  /* The ids are the first input, and the logits the first output. */
  const nn_model_info *info = lm_describe();
  nn_tensor inputs[lm_input_count] = {{ids, NN_INT64, 2, {1, argc - 2}}};
  nn_tensor outputs[lm_output_count] = {allocate(&info->outputs[0])};
  for (int i = 1; i < lm_input_count; ++i) {
    inputs[i] = allocate(&info->inputs[i]);
    /* A cache is its own output, so that no step copies it. */
    outputs[info->inputs[i].state] =
        lm_role(i) == NN_ROLE_CACHE ? inputs[i] : allocate(&info->inputs[i]);
  }

  nn_model *model;
  size_t bytes;
  check(lm_create(NULL, &model));
  /* What suffices for the prompt does for a single token. */
  check(lm_query(model, inputs, outputs, &bytes));
  void *workspace = malloc(bytes);
  for (long count = strtol(argv[1], NULL, 10); count > 0; --count) {
    check(lm_run(model, inputs, outputs, workspace, bytes));
    lm_advance_state(inputs, outputs);
    const float *logits = outputs[0].data;
    ids[0] = 0;
    for (int64_t id = 1; id < outputs[0].shape[2]; ++id)
      if (logits[id] > logits[ids[0]])
        ids[0] = id;
    inputs[0].shape[1] = 1;
    printf("%lld\n", (long long)ids[0]);
  }
  lm_destroy(model);
  return 0;
}
