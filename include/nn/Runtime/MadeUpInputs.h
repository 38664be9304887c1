// Inputs for a model that is only to be timed.

#ifndef NN_RUNTIME_MADEUPINPUTS_H
#define NN_RUNTIME_MADEUPINPUTS_H

#include "nn/Runtime/Model.h"

#include <functional>

namespace mlir::nn::runtime {

class MadeUpInputs {
public:
  /// Takes charge of those `inputs` that have no type. `model` is started.
  /// `advice` ends the message of a failure.
  MadeUpInputs(const Model &model, std::vector<nn_tensor> &inputs,
               std::string advice);

  const std::vector<size_t> &getPositions() const { return positions; }

  /// Gives them types and shapes that the model accepts.
  Status chooseShapes();

  /// Fills their `data` with values that `run` accepts, and says which in
  /// `notes`.
  Status fillAndRun(const std::function<Status()> &run, std::string &notes);

private:
  void setShapes(int64_t batch, int64_t length);

  const Model &model;
  std::vector<nn_tensor> &inputs;
  std::string advice;
  std::vector<size_t> positions;
  /// The dynamic extents of the given inputs.
  struct GivenExtent {
    std::string name;
    int64_t value;
    bool isBatch;
  };
  std::vector<GivenExtent> given;
};

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_MADEUPINPUTS_H
