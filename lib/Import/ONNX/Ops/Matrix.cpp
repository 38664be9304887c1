//===- Matrix.cpp - Matrix products ---------------------------------------===//

#include "Iteration.h"

#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

static void checkSameType(Node &node, const Tensor &a, const Tensor &b) {
  node.check(a.type() == b.type(), "the element types {0} and {1} differ",
             getName(a.type()), getName(b.type()));
}

static void importMatMul(Node &node) {
  Tensor a = node.input(0), b = node.input(1);
  checkSameType(node, a, b);
  node.setOutput(convert(matmul(a, b), a.type()));
}

static void importGemm(Node &node) {
  Tensor a = node.input(0), b = node.input(1), c = node.optionalInput(2);
  node.checkRank(a, "'A'", node.opset < 29 ? 2 : 1,
                 node.opset < 29 ? 2 : kMaxRank);
  node.checkRank(b, "'B'", 2);
  checkSameType(node, a, b);
  auto getOrder = [&](bool featuresLast) {
    return OrderAttr::get(node.emitter.getBuilder().getContext(),
                          featuresLast ? "NC" : "CN");
  };
  auto scale = [&](const Tensor &x, StringRef name) {
    double factor = node.floatAttr(name, 1);
    node.check(a.isFloat() || factor == std::floor(factor),
               "'{0}' must be whole for integer matrices", name);
    return factor == 1 ? x : x * factor;
  };
  bool flipsA = node.boolAttr("transA"), flipsB = node.boolAttr("transB");
  Tensor y;
  if (a.rank() == 2)
    y = emit<LinearOp>(a, b, getOrder(!flipsA), getOrder(flipsB));
  else
    y = matmul(flipsA && a.rank() > 1 ? moveAxis(a, -1, -2) : a,
               flipsB ? transpose(b, {1, 0}) : b);
  y = scale(y, "alpha");
  c = scale(c, "beta");
  // As in BLAS, a beta of 0 leaves out even a NaN.
  if (!c || node.floatAttr("beta", 1) == 0)
    return node.setOutput(y);
  if (c.shape() == Dims{y.dim(-1)})
    return node.setOutput(addBias(y, c, -1));
  node.setOutput(y + broadcastTo(c, y.shape()));
}

//===----------------------------------------------------------------------===//
// Einsum
//===----------------------------------------------------------------------===//

namespace {
/// A tensor with a character for each axis. The axes of an ellipsis get
/// characters below the letters, numbered from its end.
struct Labelled {
  Tensor tensor;
  std::string labels;

  bool has(char label) const { return StringRef(labels).contains(label); }
  Dims getExtents(StringRef subset) const {
    Dims extents;
    for (char label : subset)
      extents.push_back(tensor.dim(labels.find(label)));
    return extents;
  }
  Tensor arrangedAs(StringRef order) const {
    Ints permutation;
    for (char label : order)
      permutation.push_back(labels.find(label));
    return transpose(tensor, permutation);
  }
};
} // namespace

/// Replaces the ellipsis in `term` with `count` labels.
static std::string expandTerm(Node &node, StringRef term, int64_t count) {
  auto [before, after] = term.split("...");
  std::string labels = before.str();
  for (int64_t i = term.contains("...") ? count : 0; i > 0; --i)
    labels += static_cast<char>(i);
  node.check(llvm::all_of(before, llvm::isAlpha) &&
                 llvm::all_of(after, llvm::isAlpha),
             "the term '{0}' of 'equation' is malformed", term);
  return labels + after.str();
}

static Labelled takeDiagonals(Node &node, Labelled x) {
  for (size_t second = x.labels.size(); second-- > 0;) {
    size_t first = x.labels.find(x.labels[second]);
    if (first == second)
      continue;
    Dim extent = x.tensor.dim(first);
    node.emitter.requireEqual(x.tensor.dim(second), extent,
                              "the second extent of a diagonal");
    Tensor pairs =
        mergeAxes(moveAxis(x.tensor, second, first + 1), first, first + 2);
    x.tensor =
        gather(pairs, arange(node.emitter, extent) * (extent + 1), first);
    x.labels.erase(second, 1);
  }
  return x;
}

/// Sums over the axes whose labels are not in `needed`.
static Labelled sumUnneeded(const Labelled &x, StringRef needed) {
  Ints axes;
  std::string labels;
  for (auto [axis, label] : llvm::enumerate(x.labels)) {
    if (needed.contains(label))
      labels += label;
    else
      axes.push_back(axis);
  }
  return {sum(x.tensor, axes, /*keepDims=*/false), labels};
}

/// Multiplies two operands as one batched matrix product.
static Labelled contract(Node &node, Labelled a, Labelled b,
                         const std::string &needed) {
  a = sumUnneeded(a, needed + b.labels);
  b = sumUnneeded(b, needed + a.labels);
  std::string batch, rows, inner, columns;
  for (char label : a.labels)
    (!b.has(label)                       ? rows
     : StringRef(needed).contains(label) ? batch
                                         : inner) += label;
  for (char label : b.labels)
    if (!a.has(label))
      columns += label;

  Dims depth =
      broadcastShapes(node.emitter, a.getExtents(inner), b.getExtents(inner));
  auto toMatrices = [&](const Labelled &x, const std::string &free) {
    Dims shape = x.getExtents(batch + free);
    shape.append(depth);
    Tensor full = broadcastTo(x.arrangedAs(batch + free + inner), shape);
    int64_t split = batch.size() + free.size();
    return mergeAxes(mergeAxes(full, split, full.rank()), batch.size(), split);
  };
  Tensor product =
      matmul(toMatrices(a, rows), moveAxis(toMatrices(b, columns), -1, -2));
  Dims extents = a.getExtents(rows);
  extents.append(b.getExtents(columns));
  return {reshapeAxes(convert(product, a.tensor.type()), batch.size(),
                      batch.size() + 2, extents),
          batch + rows + columns};
}

static void importEinsum(Node &node) {
  Tensors inputs = node.allInputs();
  std::string equation = node.stringAttr("equation").str();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  if (!node.check(terms.size() == inputs.size(),
                  "'equation' has {0} terms for {1} inputs", terms.size(),
                  inputs.size()))
    return;

  SmallVector<Labelled> operands;
  int64_t ellipsis = 0;
  std::string all;
  for (auto [term, input] : llvm::zip(terms, inputs)) {
    int64_t count = term.contains("...")
                        ? input.rank() + 3 - static_cast<int64_t>(term.size())
                        : 0;
    std::string labels = expandTerm(node, term, count);
    checkSameType(node, input, inputs.front());
    if (!node.checkRank(input, "the operand of '" + term.str() + "'",
                        labels.size()))
      return;
    ellipsis = std::max(ellipsis, count);
    all += labels;
    operands.push_back(takeDiagonals(node, {input, labels}));
  }
  std::string output = expandTerm(node, right, ellipsis);
  if (!StringRef(equation).contains("->")) {
    output = expandTerm(node, "...", ellipsis);
    for (char label = 'A'; label <= 'z'; ++label)
      if (llvm::count(all, label) == 1)
        output += label;
  }
  for (char label : output)
    if (!node.check(
            llvm::is_contained(all, label) && llvm::count(output, label) == 1,
            "the output of 'equation' has an unknown or repeated label"))
      return;

  Labelled result = operands.front();
  for (size_t i = 1; i < operands.size() && !node.hasFailed(); ++i) {
    std::string needed = output;
    for (const Labelled &later : llvm::drop_begin(operands, i + 1))
      needed += later.labels;
    result = contract(node, result, operands[i], needed);
  }
  node.setOutput(sumUnneeded(result, output).arrangedAs(output));
}

/// Gaussian elimination with partial pivoting, on all matrices at once.
static void importDet(Node &node) {
  Tensor x = node.input(0);
  node.checkRank(x, "the input", 2, kMaxRank);
  node.check(x.isFloat(), "the input must be a float");
  Dim size = x.dim(-1);
  node.emitter.requireEqual(x.dim(-2), size, "the number of rows");
  if (node.hasFailed())
    return;
  Dims batch(ArrayRef(x.shape()).drop_back(2));
  Tensor matrices = reshape(widen(x), {product(batch), size, size});
  Tensor ones = fullLike(matrices, {product(batch)}, 1);
  if (size == 0)
    return node.setOutput(convert(reshape(ones, batch), x.type()));

  auto eliminate = [&](const Tensor &k, ArrayRef<Tensor> state) {
    Tensor rows = arange(node.emitter, size);
    Tensor best =
        emit<ArgmaxOp>(where(less(rows, k), -1, abs(gather(state[0], k, 2))),
                       int64_t{1}, /*keepDims=*/true, false, false);
    Tensor order =
        where(equal(rows, k), best, where(equal(rows, best), k, rows));
    Tensor swapped = emit<GatherElementsOp>(
        state[0], broadcastTo(unsqueeze(order, 2), matrices.shape()),
        int64_t{1});
    Tensor row = gather(swapped, k, 1), pivot = gather(row, k, 1);
    Tensor divisor = unsqueeze(where(equal(pivot, 0), 1, pivot), 1);
    Tensor factors = unsqueeze(gather(swapped, k, 2) / divisor, 2);
    return Step{
        {swapped - factors * unsqueeze(row, 1),
         state[1] * where(equal(take(best, 1, 0), k), pivot, 0.0 - pivot)},
        {}};
  };
  Tensors last = repeat(node, size, {matrices, ones}, eliminate);
  if (!node.hasFailed())
    node.setOutput(convert(reshape(last[1], batch), x.type()));
}

void addMatrixOps(OpTable &table) {
  table.add("Det", importDet);
  table.add("Einsum", importEinsum);
  table.add("Gemm", importGemm);
  table.add("MatMul", importMatMul);
}

} // namespace mlir::nn::importer
