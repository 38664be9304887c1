//===- Passes.td - From the nn dialect to TOSA -------------*- tablegen -*-===//

#ifndef NN_CONVERSION_NNTOTOSA_PASSES_TD
#define NN_CONVERSION_NNTOTOSA_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertNNToTosaPass : Pass<"convert-nn-to-tosa"> {
  let summary = "Convert nn ops to TOSA";
  let description = [{
    Converts nn ops and tensor constants, and leaves other ops alone. Every nn op
    that TOSA cannot express is an error that names it and says why.
  }];
  let dependentDialects = ["::mlir::tosa::TosaDialect"];
}

#endif // NN_CONVERSION_NNTOTOSA_PASSES_TD
