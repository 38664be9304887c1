//===- NNInterfaces.td - Op interfaces of the nn dialect ---*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_NNINTERFACES_TD
#define NN_DIALECT_NN_IR_NNINTERFACES_TD

include "mlir/IR/Interfaces.td"

def NN_ShapeRuleOpInterface : OpInterface<"ShapeRuleOpInterface"> {
  let cppNamespace = "::mlir::nn";
  let description = "An op whose results and requirements one shape rule gives.";
  let methods = [
    InterfaceMethod<"Runs the op's shape rule in `context`.",
      "::llvm::LogicalResult", "applyShapeRule",
      (ins "::mlir::nn::ShapeContext &":$context), [{
        return ConcreteOp::shapeRule(context, $_op);
      }]>
  ];
  let verify = "return ::mlir::nn::detail::verifyOp($_op);";
  // A later stage, so that a builder can check operands before it infers results.
  let verifyWithRegions = 1;
}

def NN_RecurrentOpInterface : OpInterface<"RecurrentOpInterface"> {
  let cppNamespace = "::mlir::nn";
  let description = [{
    `nn.lstm`, `nn.gru` or `nn.rnn`. The results are the sequence, the final h
    and, for an LSTM, the final c.
  }];
  let methods = [
    InterfaceMethod<"All operands and attributes, with default activations filled in.",
      "::mlir::nn::RecurrentLayer", "getLayer">,
    InterfaceMethod<"4, 3 or 1.", "unsigned", "getNumGates", (ins), [{
      return ConcreteOp::kNumGates;
    }]>
  ];
}

#endif // NN_DIALECT_NN_IR_NNINTERFACES_TD
