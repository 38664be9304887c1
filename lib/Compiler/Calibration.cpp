// Calibration: a copy of the model that returns the ranges of its layers' data
// is compiled for this machine, and run on the samples.

#include "Stages.h"

#include "nn/Runtime/Model.h"
#include "nn/Runtime/Npy.h"
#include "nn/Support/Constants.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <zip.h>

using namespace mlir;
using namespace mlir::nn;
using runtime::Array;
using runtime::Status;

/// `path`, or the .npz files in it.
static Status listSamples(const std::string &path,
                          std::vector<std::string> &files) {
  namespace fs = llvm::sys::fs;
  if (!fs::is_directory(path)) {
    files = {path};
    return {};
  }
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error))
    // macOS leaves a "._" companion beside each file that it copies.
    if (StringRef name = llvm::sys::path::filename(entry->path());
        name.ends_with_insensitive(".npz") && !name.starts_with("."))
      files.push_back(entry->path());
  llvm::sort(files);
  if (error || files.empty())
    return Status::failure("cannot calibrate on '" + path + "': " +
                           (error ? error.message() : "it has no .npz file"));
  return {};
}

static Status readMember(zip_t *archive, zip_int64_t index, Array &array) {
  std::unique_ptr<zip_file_t, int (*)(zip_file_t *)> file(
      zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file)
    return Status::failure(zip_strerror(archive));
  std::string contents;
  char chunk[1 << 16];
  for (zip_int64_t size; (size = zip_fread(file.get(), chunk, sizeof chunk));) {
    if (size < 0)
      return Status::failure(zip_file_strerror(file.get()));
    contents.append(chunk, size);
  }
  return runtime::parseNpy(contents, array);
}

/// An array for each of `inputs`, of its type. One input takes a lone array of
/// any name.
static Status readSample(const std::string &path,
                         ArrayRef<runtime::TensorInfo> inputs,
                         std::vector<Array> &arrays) {
  int code = 0;
  std::unique_ptr<zip_t, void (*)(zip_t *)> archive(
      zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (!archive) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    llvm::scope_exit release([&] { zip_error_fini(&error); });
    return Status::failure(zip_error_strerror(&error));
  }
  bool isLone =
      inputs.size() == 1 && zip_get_num_entries(archive.get(), 0) == 1;
  for (const runtime::TensorInfo &input : inputs) {
    zip_int64_t index =
        isLone
            ? 0
            : zip_name_locate(archive.get(), (input.name + ".npy").c_str(), 0);
    if (index < 0)
      return Status::failure("it has no array for the input '" + input.name +
                             "'");
    Array &array = arrays.emplace_back();
    Status status = readMember(archive.get(), index, array);
    if (!status.failed() && array.type != input.type)
      status = runtime::convertArray(array, input.type);
    if (status.failed())
      return Status::failure("'" + input.name + "': " + status.message());
  }
  return {};
}

/// How many calls' worth of `input` the array stacks along its first axis. The
/// array takes the shape of one.
static int64_t unstack(Array &array, const runtime::TensorInfo &input) {
  if (array.shape.size() == input.shape.size() + 1 && array.shape[0] > 0) {
    int64_t count = array.shape[0];
    array.shape.erase(array.shape.begin());
    return count;
  }
  if (array.shape.empty() || input.shape.empty() || input.shape[0] <= 0 ||
      array.shape[0] == 0 || array.shape[0] % input.shape[0] != 0)
    return 1;
  return std::exchange(array.shape[0], input.shape[0]) / input.shape[0];
}

/// Widens `ranges` by those of one call. NaN stays.
static Status observeCall(const runtime::Model &model,
                          ArrayRef<nn_tensor> inputs,
                          std::vector<double> &ranges) {
  nn_tensor output{};
  size_t bytes = 0;
  NN_RETURN_IF_FAILED(model.query(inputs.data(), &output, bytes));
  std::vector<char> workspace(bytes);
  std::vector<float> seen(output.shape[0]);
  output.data = seen.data();
  nn_call_options options{};
  options.size = sizeof options;
  NN_RETURN_IF_FAILED(
      model.invoke(inputs.data(), &output, workspace.data(), bytes, &options));
  if (ranges.empty())
    ranges.assign(seen.begin(), seen.end());
  for (auto [i, bound] : llvm::enumerate(ranges))
    if (std::isnan(seen[i]) || (i % 2 ? seen[i] > bound : seen[i] < bound))
      bound = seen[i];
  return {};
}

static Status observeFile(const runtime::Model &model, const std::string &path,
                          std::vector<double> &ranges) {
  ArrayRef<runtime::TensorInfo> inputs = model.getDescription().inputs;
  std::vector<Array> arrays;
  NN_RETURN_IF_FAILED(readSample(path, inputs, arrays));
  SmallVector<int64_t> counts;
  int64_t calls = 1;
  for (auto [array, input] : llvm::zip_equal(arrays, inputs))
    calls = std::max(calls, counts.emplace_back(unstack(array, input)));
  if (llvm::any_of(counts, [&](int64_t n) { return n != 1 && n != calls; }))
    return Status::failure("its arrays hold different numbers of samples");
  for (int64_t call = 0; call < calls; ++call) {
    SmallVector<nn_tensor> views;
    for (auto [array, count] : llvm::zip_equal(arrays, counts)) {
      views.push_back(array.view());
      views.back().data =
          array.bytes.data() + array.bytes.size() / count * (call % count);
    }
    NN_RETURN_IF_FAILED(observeCall(model, views, ranges));
  }
  return {};
}

static Status observe(const std::string &artifact, ArrayRef<std::string> files,
                      std::vector<double> &ranges) {
  std::unique_ptr<runtime::Model> model;
  NN_RETURN_IF_FAILED(runtime::Model::openCopy(artifact, model));
  nn_options options{};
  options.size = sizeof options;
  NN_RETURN_IF_FAILED(model->start(options));
  for (const std::string &file : files)
    if (Status status = observeFile(*model, file, ranges); status.failed())
      return Status::failure("cannot calibrate on '" + file +
                             "': " + status.message());
  return {};
}

LogicalResult compiler::calibrate(ModuleOp module, CompileOptions &options) {
  if (options.calibration.empty())
    return success();
  auto check = [&](const Status &status) -> LogicalResult {
    if (!status.failed())
      return success();
    return emitError(UnknownLoc::get(module.getContext()), status.message());
  };
  std::vector<std::string> files;
  if (failed(check(listSamples(options.calibration, files))))
    return failure();
  if (options.progress)
    options.progress("calibrating");

  SmallString<128> folder;
  if (std::error_code error =
          llvm::sys::fs::createUniqueDirectory("nn-calibration", folder))
    return check(
        Status::failure("cannot make a temporary folder: " + error.message()));
  llvm::scope_exit remove(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string artifact = (folder + "/ranges.so").str();

  // Only what decides the layers carries over.
  CompileOptions observer;
  observer.pipeline.entry = options.pipeline.entry;
  observer.pipeline.reference = options.pipeline.reference;
  observer.pipeline.keepFloat = options.pipeline.keepFloat;
  observer.isInterrupted = options.isInterrupted;
  observer.pipeline.winograd = false;
  observer.pipeline.observeRanges = true;
  OwningOpRef<ModuleOp> copy = module.clone();
  (*copy)->removeAttr("nnk.target");
  (*copy)->removeAttr(kOwnsBlobsAttr);
  if (failed(compileModule(*copy, artifact, observer)))
    return failure();
  return check(observe(artifact, files, options.pipeline.ranges));
}
