// Tuning. Each trial changes one choice in the schedules of all contractions,
// and races that model against the best so far. A kernel is thus timed between
// its real neighbours, and a trial takes one compile however many kernels there
// are.

#include "ScheduleFile.h"
#include "Stages.h"

#include "nn/Codegen/CPU/Trials.h"
#include "nn/Runtime/MadeUpInputs.h"
#include "nn/Support/Constants.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <chrono>

using namespace mlir;
using namespace mlir::nn;
using kernel::ContractOp;
using runtime::Status;

/// The contractions that share each key.
using Kinds = std::map<std::string, SmallVector<ContractOp>>;

static void setSchedule(ArrayRef<ContractOp> ops, Attribute schedule) {
  for (ContractOp op : ops)
    op->setDiscardableAttr(kernel::scheduleAttrName, schedule);
}

namespace {
/// A compiled model, with inputs to time it on.
class Contender {
public:
  Status start(const std::string &artifact) {
    NN_RETURN_IF_FAILED(runtime::Model::open(artifact, model));
    if (!model->isInProcess())
      return Status::failure("its code does not run on this machine");
    nn_options options{};
    options.size = sizeof options;
    options.profile = 1;
    NN_RETURN_IF_FAILED(model->start(options));
    inputs.resize(model->getDescription().inputs.size());
    outputs.resize(model->getDescription().outputs.size());
    runtime::MadeUpInputs madeUp(
        *model, inputs, "; pin them with --input-shape or --input-value");
    NN_RETURN_IF_FAILED(madeUp.chooseShapes());
    NN_RETURN_IF_FAILED(
        model->query(inputs.data(), outputs.data(), workspaceBytes));
    for (nn_tensor &tensor : llvm::concat<nn_tensor>(inputs, outputs))
      tensor.data = memory.Allocate(nn_tensor_bytes(&tensor), 64);
    workspace = memory.Allocate(workspaceBytes, 64);
    std::string notes;
    return madeUp.fillAndRun([&] { return time(); }, notes);
  }

  /// Makes one call, and notes each kernel's time if it is its least.
  Status time() {
    std::vector<nn_tensor> results = outputs;
    NN_RETURN_IF_FAILED(model->invoke(inputs.data(), results.data(), workspace,
                                      workspaceBytes, nullptr));
    for (auto [result, output] : llvm::zip_equal(results, outputs))
      if (result.data != output.data)
        std::free(result.data);
    const nn_kernel_profile *kernels;
    int32_t count;
    NN_RETURN_IF_FAILED(model->profile(kernels, count));
    sites.resize(count);
    for (auto [site, kernel] :
         llvm::zip_equal(sites, ArrayRef(kernels, count))) {
      site.name = kernel.name;
      site.least = std::min(site.least, kernel.nanoseconds - site.total);
      site.total = kernel.nanoseconds;
    }
    return {};
  }

  /// The nanoseconds of all kernels with this name.
  double getTime(StringRef name) const {
    double sum = 0;
    for (const Site &site : sites)
      sum += site.name == name ? site.least : 0;
    return sum;
  }

  void forget() {
    for (Site &site : sites)
      site.least = INT64_MAX;
  }

private:
  struct Site {
    StringRef name;
    int64_t total = 0, least = INT64_MAX;
  };

  std::unique_ptr<runtime::Model> model;
  llvm::BumpPtrAllocator memory;
  std::vector<nn_tensor> inputs, outputs;
  void *workspace = nullptr;
  size_t workspaceBytes = 0;
  std::vector<Site> sites;
};

class Tuner {
public:
  Tuner(ModuleOp module, const Kinds &kinds, const CompileOptions &options,
        StringRef folder)
      : module(module), kinds(kinds), options(options), folder(folder) {}

  LogicalResult run() {
    for (unsigned trial = 0; trial < kernel::kTrials; ++trial) {
      if (options.progress)
        options.progress(
            "tuning [" + std::string(size_t{2} * trial, '#') +
            std::string(size_t{2} * (kernel::kTrials - trial), ' ') + "]");
      llvm::StringMap<Attribute> varied;
      for (const auto &[key, ops] : kinds)
        if (Attribute schedule = kernel::varySchedule(ops.front(), trial))
          varied[key] = schedule;
      if (!varied.empty() && failed(race(varied)))
        return failure();
    }
    return success();
  }

private:
  LogicalResult check(const Status &status) {
    if (!status.failed())
      return success();
    return emitError(UnknownLoc::get(module.getContext()),
                     "cannot tune the model: " + status.message());
  }

  /// Compiles a copy with these schedules, whose kernels are named by their
  /// keys.
  LogicalResult build(const llvm::StringMap<Attribute> &schedules,
                      std::unique_ptr<Contender> &result) {
    IRMapping mapping;
    OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone(mapping));
    (*copy)->removeAttr(kOwnsBlobsAttr);
    for (const auto &[key, ops] : kinds)
      for (ContractOp op : ops) {
        auto twin = cast<ContractOp>(mapping.lookup(op.getOperation()));
        auto name = NameLoc::get(StringAttr::get(module.getContext(), key));
        twin->getParentOp()->setLoc(name);
        // A kernel that will take this one into its tiles is timed in its
        // place.
        for (Operation *user : twin->getParentOp()->getUsers())
          if (auto joined = dyn_cast<kernel::KernelOp>(user->getParentOp());
              joined && joined.getTiling() &&
              isa<kernel::WinogradOutputOp>(user))
            joined->setLoc(name);
        if (Attribute schedule = schedules.lookup(key))
          setSchedule(twin, schedule);
      }
    CompileOptions plain;
    plain.isInterrupted = options.isInterrupted;
    std::string artifact = (folder + "/" + Twine(builds++) + ".so").str();
    if (failed(compileModule(*copy, artifact, plain)))
      return failure();
    result = std::make_unique<Contender>();
    Status status = result->start(artifact);
    std::ignore = llvm::sys::fs::remove(artifact);
    return check(status);
  }

  LogicalResult race(const llvm::StringMap<Attribute> &varied) {
    using namespace std::chrono_literals;
    constexpr int fewestTurns = 10;
    // A smaller gain may be noise.
    constexpr double margin = 0.97;
    std::unique_ptr<Contender> rival;
    if ((!best && failed(build({}, best))) || failed(build(varied, rival)))
      return failure();
    best->forget();
    auto end = std::chrono::steady_clock::now() + 200ms;
    for (int turn = 0;
         turn < fewestTurns || std::chrono::steady_clock::now() < end; ++turn)
      if (failed(compiler::checkInterruption(module.getContext(), options)) ||
          failed(check(best->time())) || failed(check(rival->time())))
        return failure();
    bool hasChanged = false;
    for (const auto &[key, schedule] : varied)
      if (rival->getTime(key) < margin * best->getTime(key)) {
        setSchedule(kinds.at(key.str()), schedule);
        hasChanged = true;
      }
    if (hasChanged)
      best.reset();
    return success();
  }

  ModuleOp module;
  const Kinds &kinds;
  const CompileOptions &options;
  StringRef folder;
  std::unique_ptr<Contender> best;
  int builds = 0;
};
} // namespace

static llvm::Expected<std::string>
findScheduleFile(const CompileOptions &options) {
  if (!options.schedules.empty())
    return options.schedules;
  SmallString<128> path;
  if (!llvm::sys::path::cache_directory(path))
    return llvm::createStringError(
        "there is no cache folder; name a file with --schedules");
  llvm::sys::path::append(path, "nn-mlir");
  if (std::error_code error = llvm::sys::fs::create_directories(path))
    return llvm::createFileError(path, error);
  llvm::sys::path::append(path, "schedules.json");
  return path.str().str();
}

/// Sets the schedules that `path` has, and removes those kinds.
static LogicalResult applyStored(MLIRContext *context, StringRef path,
                                 Kinds &kinds) {
  compiler::Schedules stored;
  if (failed(compiler::report(context, compiler::readSchedules(path, stored))))
    return failure();
  for (const auto &[key, text] : stored) {
    auto kind = kinds.extract(key);
    if (!kind)
      continue;
    Attribute schedule = parseAttribute(text, context);
    if (schedule)
      setSchedule(kind.mapped(), schedule);
    if (!schedule || failed(verify(kind.mapped().front())))
      return emitError(UnknownLoc::get(context))
             << "'" << path << "' has a bad schedule for '" << key << "'";
  }
  return success();
}

LogicalResult compiler::tune(ModuleOp module, const CompileOptions &options) {
  MLIRContext *context = module.getContext();
  std::string path;
  if (failed(report(context, findScheduleFile(options).moveInto(path))))
    return failure();
  Kinds kinds;
  module.walk([&](ContractOp op) { kinds[getScheduleKey(op)].push_back(op); });
  if ((!options.tune || llvm::sys::fs::exists(path)) &&
      failed(applyStored(context, path, kinds)))
    return failure();
  if (!options.tune || (kinds.empty() && llvm::sys::fs::exists(path)))
    return success();

  SmallString<128> folder;
  if (failed(report(context, OutputFiles::check(path))) ||
      failed(report(context,
                    llvm::errorCodeToError(llvm::sys::fs::createUniqueDirectory(
                        "nn-tuning", folder)))))
    return failure();
  llvm::scope_exit remove(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  if (failed(Tuner(module, kinds, options, folder).run()))
    return failure();
  Schedules measured;
  for (auto &[key, ops] : kinds)
    llvm::raw_string_ostream(measured[key])
        << ops.front()->getDiscardableAttr(kernel::scheduleAttrName);
  return report(context, addSchedules(path, std::move(measured)));
}
