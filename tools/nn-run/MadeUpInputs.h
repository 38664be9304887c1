// The inputs that --benchmark and --profile were not given.

#ifndef NN_RUN_MADEUPINPUTS_H
#define NN_RUN_MADEUPINPUTS_H

#include "nn/Runtime/Model.h"

#include <functional>

namespace mlir::nn::runtime {

class MadeUpInputs {
public:
  /// Takes charge of those `inputs` that have no type. `model` is started.
  MadeUpInputs(const Model &model, std::vector<nn_tensor> &inputs);

  const std::vector<size_t> &getPositions() const { return positions; }

  /// Gives them types and shapes that the model accepts.
  Status chooseShapes();

  /// Fills their `data` with values that `run` accepts, and says which.
  Status fillAndRun(const std::function<Status()> &run);

private:
  void setShapes(int64_t batch, int64_t length);

  const Model &model;
  std::vector<nn_tensor> &inputs;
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

#endif // NN_RUN_MADEUPINPUTS_H
