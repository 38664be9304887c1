// Runs a compiled model on .npy files.

#include "Compare.h"
#include "Measure.h"

#include "nn/Runtime/Cores.h"
#include "nn/Runtime/MadeUpInputs.h"
#include "nn/Runtime/Npy.h"

#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <getopt.h>
#include <iostream>
#include <sstream>

using namespace mlir::nn::runtime;
namespace fs = std::filesystem;

static constexpr char usage[] =
    R"(usage: nn-run ARTIFACT --input NAME=FILE.npy ... [options]

  --input NAME=FILE.npy  an input; the states of a streaming model are inputs too
  --output-dir DIR       write the outputs as DIR/0.npy, DIR/1.npy, ...
  --expect DIR           fail unless the outputs match such files
  --tolerance T          for floats, a share of the largest one (default 1e-4)
  --threads N            threads that share the call (default 1), or auto
  --device DEVICE        a Vulkan device's index, or part of its name
  --seed N               decides the random numbers (default 0)
  --memory-limit BYTES   for tensors whose size has no bound (default 4 GiB)
  --benchmark            print the time that a call takes
  --profile              print each kernel's time, GFLOP/s and share of peak
  --seconds S            how long those two measure (default 1); they make up
                         any input that is not given
  --describe             print the model's inputs and outputs, and exit
  --list-devices         print the Vulkan devices, and exit
)";

namespace {
struct Flags {
  std::string artifact, outputDir, expectedDir;
  std::optional<std::string> device;
  std::vector<std::string> inputs;
  int threads = 1;
  double seconds = 1, tolerance = 1e-4;
  uint64_t seed = 0, memoryLimit = 0;
  bool benchmark = false, profile = false, describe = false,
       listDevices = false, help = false;
};
} // namespace

template <typename T>
static Status parsePositive(const char *flag, const char *text, T &value,
                            bool orZero = false) {
  const char *end = text + std::strlen(text);
  auto result = std::from_chars(text, end, value);
  if (result.ec == std::errc() && result.ptr == end && (orZero || value > 0))
    return {};
  return Status::failure(std::string(flag) + " takes " +
                         (orZero ? "0 or " : "") + "a positive number, not '" +
                         text + "'");
}

static Status parseFlags(int argc, char **argv, Flags &flags) {
  static constexpr option options[] = {
      {"input", required_argument, nullptr, 'i'},
      {"output-dir", required_argument, nullptr, 'o'},
      {"expect", required_argument, nullptr, 'e'},
      {"tolerance", required_argument, nullptr, 'T'},
      {"threads", required_argument, nullptr, 't'},
      {"device", required_argument, nullptr, 'd'},
      {"seconds", required_argument, nullptr, 's'},
      {"seed", required_argument, nullptr, 'S'},
      {"memory-limit", required_argument, nullptr, 'm'},
      {"benchmark", no_argument, nullptr, 'b'},
      {"profile", no_argument, nullptr, 'p'},
      {"describe", no_argument, nullptr, 'D'},
      {"list-devices", no_argument, nullptr, 'l'},
      {"help", no_argument, nullptr, 'h'},
      {}};
  for (int key; (key = getopt_long(argc, argv, "h", options, nullptr)) != -1;) {
    if (key == '?')
      return Status::failure("bad arguments; --help lists the options");
    if (key == 'i')
      flags.inputs.emplace_back(optarg);
    else if (key == 'o')
      flags.outputDir = optarg;
    else if (key == 'e')
      flags.expectedDir = optarg;
    else if (key == 'T')
      NN_RETURN_IF_FAILED(parsePositive("--tolerance", optarg, flags.tolerance,
                                        /*orZero=*/true));
    else if (key == 'd')
      flags.device = optarg;
    else if (key == 't' && optarg == std::string_view("auto"))
      flags.threads = NN_THREADS_AUTO;
    else if (key == 't')
      NN_RETURN_IF_FAILED(parsePositive("--threads", optarg, flags.threads));
    else if (key == 's')
      NN_RETURN_IF_FAILED(parsePositive("--seconds", optarg, flags.seconds));
    else if (key == 'S')
      NN_RETURN_IF_FAILED(
          parsePositive("--seed", optarg, flags.seed, /*orZero=*/true));
    else if (key == 'm')
      NN_RETURN_IF_FAILED(
          parsePositive("--memory-limit", optarg, flags.memoryLimit));
    flags.benchmark |= key == 'b';
    flags.profile |= key == 'p';
    flags.describe |= key == 'D';
    flags.listDevices |= key == 'l';
    flags.help |= key == 'h';
  }
  if (optind + 1 == argc)
    flags.artifact = argv[optind];
  else if (!flags.help)
    return Status::failure("expected one artifact; --help lists the options");
  return {};
}

static void describe(const Description &description) {
  std::cout << "model " << description.name << ", for " << description.target
            << "\n";
  for (const auto *tensors : {&description.inputs, &description.outputs})
    for (const TensorInfo &info : *tensors)
      std::cout << (tensors == &description.inputs ? "input  " : "output ")
                << info.name << ": " << formatTensorType(info)
                << (info.state >= 0 ? " (state)\n" : "\n");
}

static Status listDevices(const Model &model) {
  std::vector<nn_device_info> devices;
  NN_RETURN_IF_FAILED(model.devices(devices));
  for (size_t i = 0; i < devices.size(); ++i)
    std::cout << i << ": " << devices[i].name << " (" << devices[i].kind
              << ")\n";
  return {};
}

static Status readFile(const std::string &path, Array &array) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path))
    return Status::failure(std::strerror(file ? EISDIR : errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  return parseNpy(contents.str(), array);
}

static Status readArray(const std::string &path, const TensorInfo &info,
                        Array &array) {
  NN_RETURN_IF_FAILED(readFile(path, array));
  if (int32_t stored = array.type; stored != info.type) {
    NN_RETURN_IF_FAILED(convertArray(array, info.type));
    std::cerr << "note: converted input '" << info.name << "' from "
              << getTypeName(stored) << " to " << getTypeName(info.type)
              << "\n";
  }
  return {};
}

/// Leaves without a type the inputs that are to be made up.
static Status readInputs(const Flags &flags,
                         const std::vector<TensorInfo> &infos,
                         std::vector<Array> &arrays) {
  std::string expected;
  for (const TensorInfo &info : infos)
    expected += (expected.empty() ? "; the model takes " : ", ") + info.name +
                ": " + formatTensorType(info);
  arrays.resize(infos.size());
  for (const std::string &assignment : flags.inputs) {
    // Names and paths may both hold '=', so the longest name that fits wins.
    const TensorInfo *info = nullptr;
    for (const TensorInfo &candidate : infos)
      if (assignment.rfind(candidate.name + "=", 0) == 0 &&
          (!info || candidate.name.size() > info->name.size()))
        info = &candidate;
    size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      return Status::failure("--input takes NAME=FILE.npy, not '" + assignment +
                             "'" + expected);
    if (!info)
      return Status::failure("there is no input '" +
                             assignment.substr(0, equals) + "'" + expected);
    Array &array = arrays[info - infos.data()];
    if (array.type)
      return Status::failure("input '" + info->name + "' is given twice");
    std::string path = assignment.substr(info->name.size() + 1);
    if (Status status = readArray(path, *info, array); status.failed())
      return Status::failure("cannot use '" + path + "' as input '" +
                             info->name + "': " + status.message());
  }
  for (size_t i = 0; i < infos.size(); ++i)
    if (!arrays[i].type && !flags.benchmark && !flags.profile)
      return Status::failure("input '" + infos[i].name + "' is missing" +
                             expected);
  return {};
}

/// Writes every output under a hidden name, and only then renames them.
static Status writeOutputs(const fs::path &folder,
                           const std::vector<nn_tensor> &outputs) {
  auto path = [&](const char *prefix, size_t i) {
    return folder / (prefix + std::to_string(i) + ".npy");
  };
  std::error_code error, ignored;
  fs::create_directories(folder, error);
  for (size_t i = 0; !error && i < outputs.size(); ++i) {
    std::ofstream file(path(".partial-", i), std::ios::binary);
    file << formatNpyHeader(outputs[i]);
    file.write(static_cast<const char *>(outputs[i].data),
               nn_tensor_bytes(&outputs[i]));
    file.close();
    if (!file)
      error = {errno, std::generic_category()};
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!error)
      fs::rename(path(".partial-", i), path("", i), error);
    fs::remove(path(".partial-", i), ignored);
  }
  return error ? Status::failure("cannot write to '" + folder.string() +
                                 "': " + error.message())
               : Status();
}

static Status checkOutputs(const Flags &flags,
                           const std::vector<TensorInfo> &infos,
                           const std::vector<nn_tensor> &outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::string path =
        fs::path(flags.expectedDir) / (std::to_string(i) + ".npy");
    Array expected;
    Status status = readFile(path, expected);
    if (!status.failed())
      status = compare(outputs[i], expected.view(), flags.tolerance);
    if (status.failed())
      return Status::failure("output '" + infos[i].name + "' does not match '" +
                             path + "': " + status.message());
  }
  return {};
}

namespace {
/// Memory that starts at a cache line, as a careful caller's would.
class Buffers {
public:
  void *allocate(size_t bytes) {
    constexpr size_t line = 64;
    size_t space = bytes + line;
    void *data = blocks.emplace_back(new char[space]).get();
    return std::align(line, bytes, data, space);
  }

private:
  std::vector<std::unique_ptr<char[]>> blocks;
};
} // namespace

static Status runModel(Model &model, const Flags &flags) {
  const Description &description = model.getDescription();
  if (flags.profile && !model.isInProcess())
    return Status::failure("--profile needs a model that runs in this process, "
                           "and this one is for " +
                           description.target);
  std::vector<Array> arrays;
  NN_RETURN_IF_FAILED(readInputs(flags, description.inputs, arrays));
  nn_options options = {};
  options.size = sizeof options;
  options.threads = flags.threads;
  options.device = flags.device ? flags.device->c_str() : nullptr;
  options.profile = flags.profile;
  NN_RETURN_IF_FAILED(model.start(options));

  Buffers buffers;
  std::vector<nn_tensor> inputs(arrays.size()),
      outputs(description.outputs.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    Array &array = arrays[i];
    inputs[i] = array.view();
    inputs[i].data = std::memcpy(buffers.allocate(array.bytes.size()),
                                 inputs[i].data, array.bytes.size());
    std::string().swap(array.bytes);
  }
  MadeUpInputs madeUp(model, inputs,
                      "; give the inputs with --input NAME=FILE.npy");
  NN_RETURN_IF_FAILED(madeUp.chooseShapes());
  size_t workspaceBytes = 0;
  NN_RETURN_IF_FAILED(
      model.query(inputs.data(), outputs.data(), workspaceBytes));
  for (size_t i : madeUp.getPositions())
    inputs[i].data = buffers.allocate(nn_tensor_bytes(&inputs[i]));
  for (nn_tensor &output : outputs)
    output.data = buffers.allocate(nn_tensor_bytes(&output));
  void *workspace = buffers.allocate(workspaceBytes);
  const std::vector<nn_tensor> queried = outputs;
  nn_call_options call = {};
  call.size = sizeof call;
  call.has_seed = true;
  call.seed = flags.seed;
  call.memory_limit = flags.memoryLimit;
  auto resetOutputs = [&] {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].data != queried[i].data)
        std::free(outputs[i].data);
      outputs[i] = queried[i];
    }
  };
  auto destroy = [&](void *) { resetOutputs(); };
  std::unique_ptr<void, decltype(destroy)> atEnd(&outputs, destroy);
  auto run = [&] {
    resetOutputs();
    if (call.workspace_wanted > workspaceBytes)
      workspace = buffers.allocate(workspaceBytes = call.workspace_wanted);
    Status status = model.invoke(inputs.data(), outputs.data(), workspace,
                                 workspaceBytes, &call);
    if (status.failed())
      call.workspace_wanted = 0;
    return status;
  };
  std::string notes;
  Status first = madeUp.fillAndRun(run, notes);
  std::cerr << notes;
  NN_RETURN_IF_FAILED(first);
  if (!flags.expectedDir.empty())
    NN_RETURN_IF_FAILED(checkOutputs(flags, description.outputs, outputs));

  if (flags.benchmark) {
    if (!model.isInProcess())
      std::cerr << "note: this times another process, qemu or Node, and the "
                   "copying of inputs and outputs\n";
    NN_RETURN_IF_FAILED(benchmark(run, flags.seconds));
  }
  if (flags.profile)
    NN_RETURN_IF_FAILED(profile(model, run, flags.seconds,
                                std::min(flags.threads, countCores())));
  if (!flags.outputDir.empty())
    return writeOutputs(flags.outputDir, outputs);
  if (!flags.benchmark && !flags.profile)
    for (size_t i = 0; i < outputs.size(); ++i)
      std::cout << description.outputs[i].name << ": "
                << formatTensorType(outputs[i]) << "\n";
  return {};
}

static Status runTool(int argc, char **argv) {
  Flags flags;
  NN_RETURN_IF_FAILED(parseFlags(argc, argv, flags));
  if (flags.help) {
    std::cout << usage;
    return {};
  }
  std::unique_ptr<Model> model;
  NN_RETURN_IF_FAILED(Model::open(flags.artifact, model));
  if (flags.describe) {
    describe(model->getDescription());
    return {};
  }
  return flags.listDevices ? listDevices(*model) : runModel(*model, flags);
}

int main(int argc, char **argv) {
  Status status;
  try {
    status = runTool(argc, argv);
  } catch (const std::bad_alloc &) {
    status = Status::failure("out of memory");
  }
  if (status.failed())
    std::cerr << "error: " << status.message() << "\n";
  return status.failed();
}
