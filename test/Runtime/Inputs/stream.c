// Streams a sequence of ones through a recurrent model, a step at a time and
// twice over, and prints the first unit of each step's output.

#include "stream.h"
#include "check.h"

int main(void) {
  const nn_model_info *info = stream_describe();
  nn_tensor inputs[stream_input_count], outputs[stream_output_count];
  for (int i = 0; i < stream_input_count; ++i) {
    const nn_tensor_info *declared = &info->inputs[i];
    inputs[i] = (nn_tensor){NULL, declared->type, declared->rank, {0}};
    for (int axis = 0; axis < declared->rank; ++axis)
      inputs[i].shape[axis] =
          declared->shape[axis] < 0 ? 1 : declared->shape[axis];
    float *data = inputs[i].data = malloc(nn_tensor_bytes(&inputs[i]));
    for (size_t j = 0; j < nn_tensor_bytes(&inputs[i]) / sizeof *data; ++j)
      data[j] = 1;
  }
  nn_model *model;
  size_t bytes;
  CHECK_OK(stream_create(NULL, &model));
  CHECK_OK(stream_query(model, inputs, outputs, &bytes));
  void *workspace = malloc(bytes);
  for (int i = 0; i < stream_output_count; ++i)
    outputs[i].data = malloc(nn_tensor_bytes(&outputs[i]));

  for (int sequence = 0; sequence < 2; ++sequence) {
    stream_reset_state(inputs);
    for (int step = 0; step < 5; ++step) {
      CHECK_OK(stream_run(model, inputs, outputs, workspace, bytes));
      printf("%.9g\n", *(float *)outputs[0].data);
      stream_advance_state(inputs, outputs);
    }
  }
  stream_destroy(model);
}
