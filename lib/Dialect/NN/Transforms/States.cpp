//===- States.cpp - The states of a stream, as arguments and results ------===//

#include "States.h"

#include "nn/Dialect/NN/IR/NNDialect.h"

using namespace mlir;
using namespace mlir::nn;

InFlightDiagnostic nn::refuseToStream(func::FuncOp function) {
  return emitError(function.getLoc())
         << "cannot stream '" << function.getSymName() << "': ";
}

Signature::Signature(func::FuncOp function) : function(function) {
  for (ArrayAttr all :
       {function.getAllArgAttrs(), function.getAllResultAttrs()})
    for (Attribute each : all ? all.getValue() : ArrayRef<Attribute>()) {
      auto attributes = cast<DictionaryAttr>(each);
      if (auto name = attributes.getAs<StringAttr>(NNDialect::kNameAttr))
        names.insert(name);
      if (auto number = attributes.getAs<IntegerAttr>(NNDialect::kStateAttr))
        nextPair = std::max(nextPair, number.getValue().getSExtValue() + 1);
    }
}

LogicalResult Signature::check() {
  if (function.getBody().hasOneBlock() &&
      function.symbolKnownUseEmpty(function->getParentOp()))
    return success();
  return refuseToStream(function) << "it has callers or several blocks";
}

BlockArgument Signature::addState(Type type, const Twine &name) {
  Builder b(function);
  auto getAttributes = [&](std::string own) {
    while (!names.insert(own).second)
      own += '_';
    return b.getDictionaryAttr(
        b.getNamedAttr(NNDialect::kNameAttr, b.getStringAttr(own)));
  };
  (void)function.insertArgument(function.getNumArguments(), type,
                                getAttributes(("initial_" + name).str()),
                                function.getLoc());
  BlockArgument state = function.getArguments().back();
  unsigned end = function.getNumResults();
  (void)function.insertResult(end, type,
                              getAttributes(("final_" + name).str()));
  function.front().getTerminator()->insertOperands(end, state);
  pair(state, end);
  return state;
}

void Signature::pair(BlockArgument argument, unsigned result) {
  IntegerAttr number = Builder(function).getI64IntegerAttr(nextPair++);
  function.setArgAttr(argument.getArgNumber(), NNDialect::kStateAttr, number);
  function.setResultAttr(result, NNDialect::kStateAttr, number);
  results[argument] = result;
}

void Signature::setNext(BlockArgument state, Value next) {
  function.front().getTerminator()->setOperand(results.at(state), next);
}
