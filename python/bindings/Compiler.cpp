// nn_mlir._compiler: the compiler's C API. Paths and options arrive as bytes.

#include "Builder.h"
#include "Error.h"

#include "nn-c/Compiler.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

static MlirStringRef view(const nb::bytes &bytes) {
  return mlirStringRefCreate(bytes.c_str(), bytes.size());
}

static void append(MlirStringRef text, void *log) {
  static_cast<std::string *>(log)->append(text.data, text.length);
}

/// Calls `function` without the GIL. Raises its diagnostics if it fails, and
/// otherwise returns them.
template <typename Function>
static nb::bytes call(Function function) {
  std::string log;
  bool failed;
  {
    nb::gil_scoped_release release;
    failed = mlirLogicalResultIsFailure(function(&log));
  }
  log.erase(log.find_last_not_of('\n') + 1);
  constexpr std::string_view prefix = "error: ";
  if (failed)
    raiseError(log.rfind(prefix, 0) == 0 ? log.substr(prefix.size()) : log);
  return nb::bytes(log.data(), log.size());
}

namespace {
class Compiler {
public:
  Compiler() = default;
  Compiler(const Compiler &) = delete;
  ~Compiler() { nnCompileOptionsDestroy(options); }

  void set(const nb::bytes &key, const nb::bytes &value) {
    call([&](std::string *log) {
      return nnCompileOptionsSet(options, view(key), view(value), append, log);
    });
  }

  void setInputTensor(const nb::bytes &name, const nb::bytes &type,
                      const std::vector<int64_t> &shape,
                      const nb::bytes &data) {
    nnCompileOptionsSetInputTensor(options, view(name), view(type),
                                   shape.size(), shape.data(), view(data));
  }

  nb::bytes compileFile(const nb::bytes &path, const nb::bytes &output,
                        const nb::callable &report) {
    return compile(report, [&](std::string *log) {
      return nnCompileFile(view(path), view(output), options, append, log);
    });
  }

  nb::bytes compileBuffer(const nb::bytes &contents, bool isONNX,
                          const nb::bytes &output, const nb::callable &report) {
    return compile(report, [&](std::string *log) {
      return nnCompileBuffer(view(contents),
                             isONNX ? NNModelFormatONNX : NNModelFormatMLIR,
                             view(output), options, append, log);
    });
  }

private:
  /// Python's signal handlers run within `report`. What it raises ends the
  /// compile, and is raised again.
  template <typename Function>
  nb::bytes compile(const nb::callable &report, Function function) {
    struct Progress {
      const nb::callable &report;
      std::exception_ptr raised;
    } progress{report, nullptr};
    auto goesOn = [](MlirStringRef stage, void *data) {
      auto &own = *static_cast<Progress *>(data);
      nb::gil_scoped_acquire acquire;
      try {
        own.report(nb::str(stage.data, stage.length));
      } catch (const nb::python_error &) {
        own.raised = std::current_exception();
      }
      return !own.raised;
    };
    nnCompileOptionsSetProgress(options, goesOn, &progress);
    return call([&](std::string *log) {
      MlirLogicalResult result = function(log);
      if (progress.raised)
        std::rethrow_exception(progress.raised);
      return result;
    });
  }

  NNCompileOptions *options = nnCompileOptionsCreate();
};
} // namespace

NB_MODULE(_compiler, module) {
  bindBuilder(module);
  nb::class_<Compiler>(module, "Compiler")
      .def(nb::init<>())
      .def("set", &Compiler::set)
      .def("set_input_tensor", &Compiler::setInputTensor)
      .def("compile_file", &Compiler::compileFile)
      .def("compile_buffer", &Compiler::compileBuffer);
}
