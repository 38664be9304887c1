// Prints the first entry of a large table's first and last rows.

#include "table.h"

int printf(const char *format, ...);

// Like any program, this one has data that its code reaches by 32-bit offsets.
static int64_t ids[2] = {0, -1};
static float rows[2][1000];
static char workspace[1 << 16];

int main(void) {
  nn_tensor input = {ids, NN_INT64, 1, {2}};
  nn_tensor output = {rows, NN_FLOAT32, 2, {2, 1000}};
  nn_model *model;
  if (table_create(NULL, &model).code ||
      table_run(model, &input, &output, workspace, sizeof workspace).code)
    return 1;
  printf("%g %g\n", rows[0][0], rows[1][0]);
  table_destroy(model);
}
