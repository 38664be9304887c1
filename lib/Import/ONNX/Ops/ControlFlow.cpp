//===- ControlFlow.cpp - Branches and checks ------------------------------===//

#include "Iteration.h"
#include "Sequences.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/ScopeExit.h"

namespace mlir::nn::importer {

/// Makes two values, one from each branch of `draft`, of one kind.
static void makeAlike(Emitter &emitter, scf::IfOp draft,
                      std::array<Tensor *, 2> values) {
  if (!values[0]->getSequence() && !values[1]->getSequence())
    return;
  Sequence sides[] = {asSequence(*values[0]), asSequence(*values[1])};
  if (sides[0].isOptional != sides[1].isOptional)
    emitter.fail("only one of its branches gives a sequence");
  auto inEachBranch = [&](function_ref<Sequence(int)> change) {
    for (int i : {0, 1}) {
      Emitter::Scope scope(emitter, draft->getRegion(i).front());
      sides[i] = change(i);
    }
  };
  if (sides[0].stack || sides[1].stack ||
      sides[0].items.size() != sides[1].items.size()) {
    inEachBranch([&](int i) { return toStack(sides[i]); });
    inEachBranch([&](int i) {
      const Sequence &other = sides[1 - i];
      return sides[i].stack ? makeRagged(sides[i], other.raggedAxes)
                            : makeEmptyLike(other, draft->getRegion(1 - i));
    });
  }
  for (int i : {0, 1})
    *values[i] = makeValue(emitter, sides[i]);
}

/// Ranks are static, so only one of two branches that differ in them can stay.
/// PyTorch exports `squeeze(dim)` like that.
static void keepOneBranch(Node &node, const Dim &condition,
                          ArrayRef<const Graph *> branches, bool isFirstLower) {
  BranchChoices &choices = node.emitter.getBranchChoices();
  choices.met.insert(branches[0]);
  bool keepsFirst = isFirstLower != choices.flipped.contains(branches[0]);
  node.emitter.require(
      keepsFirst ? condition : 1 - condition,
      "its branches differ in rank, so the condition must be " +
          Twine(keepsFirst ? "true" : "false") + "; " +
          node.emitter.explainHowToPin(node.input(0)));
  node.setOutputs(node.importGraph(*branches[!keepsFirst], {}));
}

/// Replaces `draft` by an op whose results are what its branches give.
static Tensors finishIf(Node &node, scf::IfOp draft, const Dim &condition,
                        ArrayRef<Tensors> sides) {
  Emitter &emitter = node.emitter;
  OpBuilder &builder = emitter.getBuilder();
  SmallVector<Type> types;
  for (auto [a, b] : llvm::zip_equal(sides[0], sides[1]))
    types.push_back(a.getValue().getType());
  auto op = scf::IfOp::create(builder, emitter.getLoc(), types,
                              draft.getCondition(), /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  std::vector<Dims> shapes;
  for (auto [result, a, b] :
       llvm::zip_equal(op.getResults(), sides[0], sides[1])) {
    Dims &shape = shapes.emplace_back();
    for (auto [axis, x, y] : llvm::enumerate(a.shape(), b.shape()))
      shape.push_back(x == y ? x
                      : condition.dependsOnData() ||
                              x.isLocalTo(draft.getThenRegion()) ||
                              y.isLocalTo(draft.getElseRegion())
                          ? emitter.getDimContext().makeExtent(result, axis)
                          : selectOf(condition, x, y));
    result.setType(getTensorType(shape, a.type()));
  }
  for (int i : {0, 1}) {
    Emitter::Scope scope(emitter, draft->getRegion(i).front());
    SmallVector<Value> yields;
    for (auto [x, shape] : llvm::zip_equal(sides[i], shapes))
      yields.push_back(castToShape(x, shape));
    scf::YieldOp::create(builder, emitter.getLoc(), yields);
    op->getRegion(i).takeBody(draft->getRegion(i));
  }
  Tensors results;
  for (auto [result, shape, like] :
       llvm::zip_equal(op.getResults(), shapes, sides[0]))
    results.push_back(emitter.define(result, shape, like.isUnsigned()));
  return results;
}

static void importIf(Node &node) {
  Emitter &emitter = node.emitter;
  const Graph *branches[] = {node.graphAttr("then_branch"),
                             node.graphAttr("else_branch")};
  node.check(node.input(0).isBool(), "the condition must be a bool");
  Dim condition = node.dimInput(0, "cond");
  if (node.hasFailed())
    return;
  if (condition.getConstant())
    return node.setOutputs(node.importGraph(*branches[condition == 0], {}));

  // The op's types are known only once its branches are built.
  auto draft = scf::IfOp::create(
      emitter.getBuilder(), emitter.getLoc(), TypeRange(),
      emitter.materializeCondition(condition), /*addThenBlock=*/true,
      /*addElseBlock=*/true);
  auto discard = llvm::scope_exit([&] { emitter.discard(draft); });
  Tensors results[2];
  for (int i : {0, 1}) {
    Emitter::Scope scope(emitter, draft->getRegion(i).front());
    results[i] = node.importGraph(*branches[i], {});
  }
  if (!node.check(results[0].size() == results[1].size(),
                  "its branches differ in their number of outputs"))
    return;
  for (auto [a, b] : llvm::zip(results[0], results[1]))
    makeAlike(emitter, draft, {&a, &b});
  if (node.hasFailed())
    return;

  Tensors sides[] = {flatten(results[0]), flatten(results[1])};
  for (auto [a, b] : llvm::zip_equal(sides[0], sides[1])) {
    if (!node.check(a.type() == b.type(),
                    "its branches give the types {0} and {1}",
                    getName(a.type()), getName(b.type())))
      return;
    if (a.rank() != b.rank())
      return keepOneBranch(node, condition, branches, a.rank() < b.rank());
  }
  node.setOutputs(
      unflatten(finishIf(node, draft, condition, sides), results[0]));
}

/// A front end states with this what its export assumed.
static void importRequire(Node &node) {
  Tensor condition = node.input(0);
  StringRef message = node.stringAttr("message");
  if (!node.check(condition.isBool(), "the condition must be a bool"))
    return;
  if (const Elements *known = node.peek(condition))
    for (const Element &element : *known)
      node.emitter.require(element.numerator, message);
  else
    checkData(condition, "node '" + node.getName() + "': " + message);
}

void addControlFlowOps(OpTable &table) {
  table.add("Require", importRequire,
            "Fails the call with `message` unless all of its input is true",
            "nn_mlir");
  table.add("If", importIf,
            "Of branches that differ in rank one is kept, and the other fails "
            "the call");
}

} // namespace mlir::nn::importer
