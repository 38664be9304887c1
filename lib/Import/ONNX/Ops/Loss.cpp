//===- Loss.cpp - Classification losses -----------------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

namespace mlir::nn::importer {

static void setLoss(Node &node, const Tensor &logProbabilities) {
  Tensor x = widen(logProbabilities),
         labels = convert(node.input(1), DataType::Int64);
  Tensor weights = fullLike(x, labels.shape(), 1), ignored;
  if (node.hasAttr("ignore_index")) {
    ignored = equal(labels, Dim(node.intAttr("ignore_index")));
    labels = where(ignored, 0, labels);
  }
  if (node.hasInput(2))
    weights = gather(widen(node.input(2)), labels, 0);
  Tensor picked =
      take(emit<GatherElementsOp>(x, unsqueeze(labels, 1), int64_t{1}), 1, 0);
  Tensor loss = 0.0 - picked * weights;
  if (ignored) {
    loss = where(ignored, 0, loss);
    weights = where(ignored, 0, weights);
  }
  StringRef reduction = node.choiceAttr("reduction", {"mean", "sum", "none"});
  Ints axes = axisRange(0, labels.rank());
  if (reduction != "none")
    loss = sum(loss, axes, false);
  if (reduction == "mean")
    loss = loss / sum(weights, axes, false);
  node.setOutput(convert(loss, logProbabilities.type()));
}

static void importSoftmaxCrossEntropyLoss(Node &node) {
  Tensor logProbabilities = emit<LogSoftmaxOp>(node.input(0), int64_t{1});
  setLoss(node, logProbabilities);
  node.setOutput(1, logProbabilities);
}

void addLossOps(OpTable &table) {
  table.add("NegativeLogLikelihoodLoss",
            [](Node &node) { setLoss(node, node.input(0)); });
  table.add("SoftmaxCrossEntropyLoss", importSoftmaxCrossEntropyLoss);
}

} // namespace mlir::nn::importer
