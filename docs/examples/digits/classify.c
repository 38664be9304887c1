// nn-compile digits.onnx --soname=digits.so -o digits.so
// cc classify.c digits.so -Wl,-rpath,'$ORIGIN' && ./a.out
#include "digits.h"
#include <stdio.h>
#include <stdlib.h>

static void check(nn_status status) {
  if (status.code != NN_OK) {
    fprintf(stderr, "error: %s\n", status.message);
    exit(1);
  }
}

int main(void) {
  float image[8][8] = {{0}}, probabilities[10];
  for (int row = 0; row < 8; ++row)
    image[row][3] = image[row][4] = 16; // An upright stroke.
  nn_tensor input = {image, NN_FLOAT32, 3, {1, 8, 8}};
  nn_tensor output = {.data = probabilities};
  nn_model *model;
  size_t bytes;
  check(digits_create(NULL, &model));
  check(digits_query(model, &input, &output, &bytes));
  void *workspace = malloc(bytes);
  check(digits_run(model, &input, &output, workspace, bytes));

  for (int digit = 0; digit < output.shape[1]; ++digit)
    printf("%d: %.3f\n", digit, probabilities[digit]);
  free(workspace);
  digits_destroy(model);
}
