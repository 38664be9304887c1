/* The compiler's C API: from a model to the files of an artifact. */

#ifndef NN_C_COMPILER_H
#define NN_C_COMPILER_H

#include "mlir-c/IR.h"
#include "mlir-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NNCompileOptions NNCompileOptions;

typedef enum NNModelFormat {
  NNModelFormatONNX,
  NNModelFormatMLIR
} NNModelFormat;

MLIR_CAPI_EXPORTED NNCompileOptions *nnCompileOptionsCreate(void);
MLIR_CAPI_EXPORTED void nnCompileOptionsDestroy(NNCompileOptions *options);

/** Sets what the nn-compile flag `--key=value` sets. Switches take "true" or
 * "false". Here and below, `diagnostics` receives the text of any errors. */
MLIR_CAPI_EXPORTED MlirLogicalResult nnCompileOptionsSet(
    NNCompileOptions *options, MlirStringRef key, MlirStringRef value,
    MlirStringCallback diagnostics, void *userData);

/** Turns the input `name` into a constant, copied from the dense, row-major
 * `data`. `type` is NumPy's name for the input's element type. */
MLIR_CAPI_EXPORTED void
nnCompileOptionsSetInputTensor(NNCompileOptions *options, MlirStringRef name,
                               MlirStringRef type, intptr_t rank,
                               const int64_t *shape, MlirStringRef data);

/** Has a compile call `goesOn` now and then, on its own thread, with the name
 * of its stage. If that returns false, the compile fails and writes nothing. */
MLIR_CAPI_EXPORTED void
nnCompileOptionsSetProgress(NNCompileOptions *options,
                            bool (*goesOn)(MlirStringRef stage, void *userData),
                            void *userData);

/** Does what `nn-compile path -o output` does. Threads may call this at once.
 */
MLIR_CAPI_EXPORTED MlirLogicalResult nnCompileFile(
    MlirStringRef path, MlirStringRef output, const NNCompileOptions *options,
    MlirStringCallback diagnostics, void *userData);

/** Likewise for a serialized ModelProto, or MLIR text or bytecode. */
MLIR_CAPI_EXPORTED MlirLogicalResult
nnCompileBuffer(MlirStringRef contents, NNModelFormat format,
                MlirStringRef output, const NNCompileOptions *options,
                MlirStringCallback diagnostics, void *userData);

/** Likewise for a module, which stays unchanged. Errors go to the diagnostic
 * handlers of its context. */
MLIR_CAPI_EXPORTED MlirLogicalResult nnCompileModule(
    MlirModule module, MlirStringRef output, const NNCompileOptions *options);

#ifdef __cplusplus
}
#endif

#endif /* NN_C_COMPILER_H */
