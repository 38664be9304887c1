// Every mistake that a caller can make gets a status. The model is
// lowered.mlir.

#include "check.h"
#include "scale.h"

static void checkOptions(void) {
  nn_model *model;
  struct {
    nn_options options;
    int32_t future;
  } newer = {{.size = sizeof newer}, 0};
  CHECK_OK(scale_create(&newer.options, &model));
  scale_destroy(model);
  newer.future = 1;
  CHECK_STATUS(scale_create(&newer.options, &model), NN_INVALID_ARGUMENT,
               "predates");
  CHECK(!model);
  scale_destroy(NULL);

  // What lies beyond an older caller's struct is not read.
  nn_options options = {.size = 8, .device = "junk"};
  CHECK_OK(scale_create(&options, &model));
  scale_destroy(model);
  options.size = sizeof options;
  CHECK_STATUS(scale_create(&options, &model), NN_INVALID_ARGUMENT, "CPU");
  options = (nn_options){.threads = 2};
  CHECK_STATUS(scale_create(&options, &model), NN_INVALID_ARGUMENT, "size");
  options = (nn_options){.size = sizeof options, .threads = -1};
  CHECK_STATUS(scale_create(&options, &model), NN_INVALID_ARGUMENT, "threads");
  CHECK_STATUS(scale_create(NULL, NULL), NN_INVALID_ARGUMENT, "null");
}

static void checkQuery(const nn_model *model) {
  nn_tensor outputs[scale_output_count];
  size_t bytes;
#define QUERY(...)                                                             \
  scale_query(model, &(nn_tensor){NULL, __VA_ARGS__}, outputs, &bytes)
  const char *expectation = "input 'x' must be float32[n]";
  CHECK_STATUS(QUERY(NN_FLOAT64, 1, {2}), NN_INVALID_ARGUMENT, expectation);
  CHECK_STATUS(QUERY(NN_FLOAT32, 2, {2, 1}), NN_INVALID_SHAPE, expectation);
  CHECK_STATUS(QUERY(NN_FLOAT32, -1, {2}), NN_INVALID_SHAPE, expectation);
  CHECK_STATUS(QUERY(NN_FLOAT32, 1, {-2}), NN_INVALID_SHAPE, expectation);
  CHECK_STATUS(QUERY(NN_FLOAT32, 1, {INT64_MAX}), NN_INVALID_SHAPE,
               "too large");
  CHECK_STATUS(QUERY(NN_FLOAT32, 1, {1001}), NN_INVALID_SHAPE, "x is too long");
  CHECK_STATUS(scale_query(model, NULL, outputs, &bytes), NN_INVALID_ARGUMENT,
               "null");
}

static void checkRun(nn_model *model) {
  float x[2] = {1, 2}, y[2];
  int64_t ranges[2];
  char workspace[256];
  nn_tensor input = {x, NN_FLOAT32, 1, {2}},
            outputs[] = {{.data = y}, {.data = ranges}};
  size_t bytes;
  CHECK_OK(scale_query(model, &input, outputs, &bytes));
#define RUN(memory, size) scale_run(model, &input, outputs, memory, size)
  CHECK_OK(RUN(workspace, bytes));
  CHECK(y[0] == 3 && y[1] == 6);

  CHECK_STATUS(RUN(workspace, bytes - 1), NN_WORKSPACE_TOO_SMALL, "workspace");
  CHECK_STATUS(RUN(NULL, bytes), NN_WORKSPACE_TOO_SMALL, "workspace");
  CHECK_STATUS(RUN(y, bytes), NN_INVALID_ARGUMENT, "overlaps");
  outputs[0].data = x + 1;
  CHECK_STATUS(RUN(workspace, bytes), NN_INVALID_ARGUMENT, "overlaps");
  outputs[0].data = NULL;
  CHECK_STATUS(RUN(workspace, bytes), NN_INVALID_ARGUMENT, "null");
  outputs[0].data = y;
  outputs[1].shape[0] = 1;
  CHECK_STATUS(RUN(workspace, bytes), NN_INVALID_SHAPE, "output 'ranges'");
  outputs[1].shape[0] = 2;

  // Kernels take denormals for zero, and leave the caller's mode as it was.
  volatile float tiny = 1e-40f;
  x[1] = tiny;
  CHECK_OK(RUN(workspace, bytes));
  CHECK(y[1] == 0 && tiny * 3 != 0);

  x[0] = -1;
  CHECK_STATUS(RUN(workspace, bytes), NN_INVALID_DATA, "negative number");
}

static void checkExplain(nn_model *model) {
  nn_tensor input = {NULL, NN_FLOAT32, 1, {2}};
  char text[8] = "junk";
  scale_explain(model, &input, text, sizeof text);
  CHECK(!text[0]);
  input.rank = 2;
  scale_explain(model, &input, text, sizeof text);
  CHECK(!strcmp(text, "input '"));
  scale_explain(NULL, &input, text, sizeof text);
  CHECK(!strcmp(text, "the mod"));
  scale_explain(model, &input, NULL, 0);
}

int main(void) {
  const nn_model_info *info = scale_describe();
  CHECK(info->abi_version == 1 && !strcmp(info->name, "scale"));
  CHECK(!strcmp(info->target, "native") && info->output_count == 2);
  CHECK(info->inputs[0].shape[0] == -1 &&
        !strcmp(info->inputs[0].dim_names[0], "n"));
  CHECK(info->outputs[1].type == NN_INT64 && info->outputs[1].state == -1);

  checkOptions();
  nn_model *model;
  CHECK_OK(scale_create(NULL, &model));
  checkQuery(model);
  checkExplain(model);
  checkRun(model);
  scale_destroy(model);
}
