// The graph builder's part of nn_mlir._compiler.

#ifndef NN_PYTHON_BUILDER_H
#define NN_PYTHON_BUILDER_H

#include <nanobind/nanobind.h>

void bindBuilder(nanobind::module_ &module);

#endif // NN_PYTHON_BUILDER_H
