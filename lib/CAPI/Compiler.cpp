#include "nn-c/Compiler.h"

#include "nn/Compiler/Compiler.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"

using namespace mlir;
using nn::ModelSource;

struct NNCompileOptions : nn::CompileOptions {
  /// The options for one compile, which has a stage of its own.
  nn::CompileOptions start() const {
    nn::CompileOptions own = *this;
    if (!goesOn)
      return own;
    auto stage = std::make_shared<std::string>("reading");
    own.progress = [stage](StringRef name) { *stage = name; };
    own.isInterrupted = [this, stage] {
      return !goesOn(wrap(StringRef(*stage)), userData);
    };
    return own;
  }

  bool (*goesOn)(MlirStringRef, void *) = nullptr;
  void *userData = nullptr;
};

NNCompileOptions *nnCompileOptionsCreate() { return new NNCompileOptions(); }

void nnCompileOptionsDestroy(NNCompileOptions *options) { delete options; }

MlirLogicalResult nnCompileOptionsSet(NNCompileOptions *options,
                                      MlirStringRef key, MlirStringRef value,
                                      MlirStringCallback diagnostics,
                                      void *userData) {
  llvm::Error error = options->set(unwrap(key), unwrap(value));
  if (!error)
    return mlirLogicalResultSuccess();
  detail::CallbackOstream(diagnostics, userData)
      << "error: " << toString(std::move(error)) << "\n";
  return mlirLogicalResultFailure();
}

void nnCompileOptionsSetInputTensor(NNCompileOptions *options,
                                    MlirStringRef name, MlirStringRef type,
                                    intptr_t rank, const int64_t *shape,
                                    MlirStringRef data) {
  options->inputs.inputValues[unwrap(name).str()] = nn::RawTensor{
      unwrap(type).str(), {shape, shape + rank}, unwrap(data).str()};
}

void nnCompileOptionsSetProgress(NNCompileOptions *options,
                                 bool (*goesOn)(MlirStringRef, void *),
                                 void *userData) {
  options->goesOn = goesOn;
  options->userData = userData;
}

MlirLogicalResult nnCompileFile(MlirStringRef path, MlirStringRef output,
                                const NNCompileOptions *options,
                                MlirStringCallback diagnostics,
                                void *userData) {
  ModelSource source{unwrap(path).str(), std::nullopt, std::nullopt};
  detail::CallbackOstream stream(diagnostics, userData);
  return wrap(nn::compile(source, unwrap(output), options->start(), stream));
}

MlirLogicalResult nnCompileBuffer(MlirStringRef contents, NNModelFormat format,
                                  MlirStringRef output,
                                  const NNCompileOptions *options,
                                  MlirStringCallback diagnostics,
                                  void *userData) {
  ModelSource source{"model", unwrap(contents),
                     format == NNModelFormatONNX ? ModelSource::Format::ONNX
                                                 : ModelSource::Format::MLIR};
  detail::CallbackOstream stream(diagnostics, userData);
  return wrap(nn::compile(source, unwrap(output), options->start(), stream));
}

MlirLogicalResult nnCompileModule(MlirModule module, MlirStringRef output,
                                  const NNCompileOptions *options) {
  OwningOpRef<ModuleOp> copy = unwrap(module).clone();
  return wrap(nn::compileModule(*copy, unwrap(output), options->start()));
}
