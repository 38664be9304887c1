#include "nn/Runtime/MadeUpInputs.h"

#include <algorithm>
#include <cstring>
#include <random>

using namespace mlir::nn::runtime;

/// A state's axis, one that is named for the batch, or else the first, unless
/// its name says that it is a length.
static bool isBatchAxis(const TensorInfo &info, size_t axis) {
  auto mentions = [](const std::string &name, const char *word) {
    return strcasestr(name.c_str(), word) != nullptr;
  };
  const std::string &name = info.dimNames[axis];
  if (info.state >= 0 || mentions(name, "batch"))
    return true;
  for (const char *word : {"seq", "time", "len", "step"})
    if (mentions(name, word))
      return false;
  return axis == 0;
}

MadeUpInputs::MadeUpInputs(const Model &model, std::vector<nn_tensor> &inputs,
                           std::string advice)
    : model(model), inputs(inputs), advice(std::move(advice)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo &info = model.getDescription().inputs[i];
    if (!inputs[i].type)
      positions.push_back(i);
    else if (static_cast<size_t>(inputs[i].rank) == info.shape.size())
      for (size_t axis = 0; axis < info.shape.size(); ++axis)
        if (info.shape[axis] < 0)
          given.push_back({info.dimNames[axis], inputs[i].shape[axis],
                           isBatchAxis(info, axis)});
  }
}

void MadeUpInputs::setShapes(int64_t batch, int64_t length) {
  std::vector<GivenExtent> known = given;
  auto choose = [&](const TensorInfo &info, size_t axis) {
    const std::string &name = info.dimNames[axis];
    for (const GivenExtent &extent : known)
      if (!name.empty() && extent.name == name)
        return extent.value;
    bool isBatch = isBatchAxis(info, axis);
    known.push_back({name, isBatch ? batch : length, isBatch});
    return known.back().value;
  };
  for (size_t i : positions) {
    const TensorInfo &info = model.getDescription().inputs[i];
    inputs[i].type = info.type;
    inputs[i].rank = info.shape.size();
    for (size_t axis = 0; axis < info.shape.size(); ++axis)
      inputs[i].shape[axis] =
          info.shape[axis] < 0 ? choose(info, axis) : info.shape[axis];
  }
}

Status MadeUpInputs::chooseShapes() {
  if (positions.empty())
    return {};
  // An artifact does not list the rules on its extents, but its query applies
  // them, so the likeliest extents are tried in turn.
  std::vector<int64_t> batches, lengths;
  for (const GivenExtent &extent : given)
    (extent.isBatch ? batches : lengths).push_back(extent.value);
  batches.push_back(1);
  lengths.insert(lengths.end(),
                 {64, 128, 224, 256, 512, 1024, 32, 16, 8, 4, 3, 2, 1});
  // An axis that was taken for the batch may be a length after all.
  batches.insert(batches.end(), lengths.begin(), lengths.end());

  std::vector<nn_tensor> outputs(model.getDescription().outputs.size());
  Status first;
  for (int64_t batch : batches)
    for (int64_t length : lengths) {
      setShapes(batch, length);
      size_t workspaceBytes = 0;
      Status status =
          model.query(inputs.data(), outputs.data(), workspaceBytes);
      if (!status.failed())
        return {};
      if (!first.failed())
        first = status;
    }
  return Status::failure("cannot make up shapes that the model takes: " +
                         first.message() + advice);
}

/// The width of a floating-point type's fraction, or 0 for any other type.
static int getFractionBits(int32_t type) {
  return type == NN_FLOAT64    ? 52
         : type == NN_FLOAT32  ? 23
         : type == NN_FLOAT16  ? 10
         : type == NN_BFLOAT16 ? 7
                               : 0;
}

/// Returns what it filled `tensor` with, in words.
static const char *fill(const nn_tensor &tensor, bool isState, bool integer) {
  size_t width = nn_type_bytes(tensor.type), bytes = nn_tensor_bytes(&tensor);
  int fractionBits = isState ? 0 : getFractionBits(tensor.type);
  uint64_t fixedBits = integer && !isState;
  if (fractionBits) {
    // The exponent of 0.5 is one below the bias.
    uint64_t bias = (uint64_t(1) << (8 * width - fractionBits - 2)) - 1;
    fixedBits = (bias - 1) << fractionBits;
  }
  uint64_t randomBits = (uint64_t(1) << fractionBits) - 1;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs must be comparable.
  std::mt19937_64 random;
  for (size_t offset = 0; offset < bytes; offset += width) {
    uint64_t bits = fixedBits | (random() & randomBits);
    std::memcpy(static_cast<char *>(tensor.data) + offset, &bits, width);
  }
  return fractionBits ? "random numbers from 0.5 to 1"
         : fixedBits  ? "ones"
                      : "zeros";
}

Status MadeUpInputs::fillAndRun(const std::function<Status()> &run,
                                std::string &notes) {
  if (positions.empty())
    return run();
  Status status;
  // One suits a mask, a count and a divisor. As an index it may be too large.
  for (bool integer : {true, false}) {
    notes.clear();
    for (size_t i : positions) {
      const TensorInfo &info = model.getDescription().inputs[i];
      notes += "note: made up input '" + info.name +
               "': " + formatTensorType(inputs[i]) + " of " +
               fill(inputs[i], info.state >= 0, integer) + "\n";
    }
    status = run();
    if (!status.failed())
      break;
  }
  return status.failed() ? Status::failure(status.message() + advice) : status;
}
