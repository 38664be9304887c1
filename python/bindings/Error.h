// Raises the package's exception from an extension module.

#ifndef NN_PYTHON_ERROR_H
#define NN_PYTHON_ERROR_H

#include <nanobind/nanobind.h>

#include <string_view>

/// Raises nn_mlir.Error. Names in a model need not be valid UTF-8.
[[noreturn]] inline void raiseError(std::string_view message) {
  namespace nb = nanobind;
  nb::object type = nb::module_::import_("nn_mlir._error").attr("Error");
  nb::object text = nb::steal(
      PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  PyErr_SetObject(type.ptr(), text.ptr());
  throw nb::python_error();
}

/// Raises `original` as an exception that is also an nn_mlir.Error.
[[noreturn]] inline void raiseAsError(nanobind::handle original) {
  namespace nb = nanobind;
  nb::object error =
      nb::module_::import_("nn_mlir._error").attr("as_error")(original);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

#endif // NN_PYTHON_ERROR_H
