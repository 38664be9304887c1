/* The dialect's C API: its handle, its attributes and its target-free passes.
 */

#ifndef NN_C_DIALECT_H
#define NN_C_DIALECT_H

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(NN, nn);

/** Returns `#nn.order<axes>`. If `axes` is not an order, emits a diagnostic and
 * returns a null attribute. */
MLIR_CAPI_EXPORTED MlirAttribute nnOrderAttrGet(MlirContext context,
                                                MlirStringRef axes);
MLIR_CAPI_EXPORTED bool nnAttributeIsAOrder(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirStringRef nnOrderAttrGetAxes(MlirAttribute order);

/** Appends `--nn-optimize`. `options` is the text of its options, such as
 * "channels-last=true", or empty. Fails, appending nothing, if it is invalid.
 */
MLIR_CAPI_EXPORTED MlirLogicalResult
nnAddOptimizePipeline(MlirOpPassManager manager, MlirStringRef options);

/** Likewise for `--nn-to-linalg`. */
MLIR_CAPI_EXPORTED MlirLogicalResult
nnAddToLinalgPipeline(MlirOpPassManager manager, MlirStringRef options);

/** Makes those pipelines and their passes known to mlirParsePassPipeline. */
MLIR_CAPI_EXPORTED void nnRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif /* NN_C_DIALECT_H */
