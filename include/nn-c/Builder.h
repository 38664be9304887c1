/* Builds a model one op at a time, for front ends in other languages.
 *
 * Each op is verified as it is added and infers its result types, so a front
 * end computes no shapes. A call that fails returns a null value or failure,
 * leaves the model as it was, and sets the text of nnBuilderGetError. Element
 * types have NumPy's names. One thread at a time may use a builder. */

#ifndef NN_C_BUILDER_H
#define NN_C_BUILDER_H

#include "mlir-c/IR.h"
#include "mlir-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NNBuilder NNBuilder;

MLIR_CAPI_EXPORTED NNBuilder *nnBuilderCreate(void);
MLIR_CAPI_EXPORTED void nnBuilderDestroy(NNBuilder *builder);

/** Why the last call that failed did. Lasts until the next call. */
MLIR_CAPI_EXPORTED MlirStringRef nnBuilderGetError(NNBuilder *builder);

/** Sets the location of what is added next: a line of a file or, if `line` is
 * 0, a plain name. */
MLIR_CAPI_EXPORTED void nnBuilderSetLocation(NNBuilder *builder,
                                             MlirStringRef name, unsigned line);

/* Tensors */

/** A negative extent is dynamic. `dimNames` has a name for each extent, which
 * may be empty. */
MLIR_CAPI_EXPORTED MlirValue nnBuilderAddInput(
    NNBuilder *builder, MlirStringRef name, MlirStringRef type, intptr_t rank,
    const int64_t *shape, const MlirStringRef *dimNames);

/** Copies the dense, row-major `data`. */
MLIR_CAPI_EXPORTED MlirValue nnBuilderAddConstant(NNBuilder *builder,
                                                  MlirStringRef type,
                                                  intptr_t rank,
                                                  const int64_t *shape,
                                                  MlirStringRef data);

MLIR_CAPI_EXPORTED void nnBuilderAddOutput(NNBuilder *builder, MlirValue tensor,
                                           MlirStringRef name, bool isUnsigned);

MLIR_CAPI_EXPORTED intptr_t nnTensorGetRank(MlirValue tensor);
/** -1 if the extent is dynamic. */
MLIR_CAPI_EXPORTED int64_t nnTensorGetExtent(MlirValue tensor, intptr_t axis);
/** Integers are signless, and get the name of the signed type. */
MLIR_CAPI_EXPORTED MlirStringRef nnTensorGetType(MlirValue tensor);

/* Extents, as index values */

typedef enum NNExtentOperator {
  NNExtentAdd,
  NNExtentSubtract,
  NNExtentMultiply,
  /** Rounds down. A divisor of 0 acts as 1. */
  NNExtentDivide,
  NNExtentMinimum,
  NNExtentMaximum
} NNExtentOperator;

MLIR_CAPI_EXPORTED MlirValue nnBuilderAddNumber(NNBuilder *builder,
                                                int64_t number);
MLIR_CAPI_EXPORTED MlirValue nnBuilderAddExtent(NNBuilder *builder,
                                                MlirValue tensor,
                                                intptr_t axis);
MLIR_CAPI_EXPORTED MlirValue nnBuilderCombineExtents(NNBuilder *builder,
                                                     NNExtentOperator kind,
                                                     MlirValue lhs,
                                                     MlirValue rhs);

/* Ops. The calls below describe the next op, and nnBuilderAddOp adds it.
 * Operands and attributes are those of the op's reference. */

/** Call it once for each operand of the op's definition, in order. An optional
 * operand that is left out has no values. */
MLIR_CAPI_EXPORTED void nnBuilderPushOperand(NNBuilder *builder, intptr_t count,
                                             const MlirValue *values);

MLIR_CAPI_EXPORTED void nnBuilderSetUnit(NNBuilder *builder,
                                         MlirStringRef name);
MLIR_CAPI_EXPORTED void nnBuilderSetInteger(NNBuilder *builder,
                                            MlirStringRef name, int64_t value);
MLIR_CAPI_EXPORTED void nnBuilderSetFloat(NNBuilder *builder,
                                          MlirStringRef name, double value);
/** In a mixed list, INT64_MIN stands for the next index operand. */
MLIR_CAPI_EXPORTED void nnBuilderSetIntegers(NNBuilder *builder,
                                             MlirStringRef name, intptr_t count,
                                             const int64_t *values);
/** For an order ("NHWC"), an axis, an element type or a case of an enum. */
MLIR_CAPI_EXPORTED void nnBuilderSetKeyword(NNBuilder *builder,
                                            MlirStringRef name,
                                            MlirStringRef keyword);
/** Appends to a recurrent op's `activations`. */
MLIR_CAPI_EXPORTED void nnBuilderPushActivation(NNBuilder *builder,
                                                MlirStringRef kind,
                                                double alpha, double beta);

/** Adds the op `name`, such as "nn.conv", and stores its results. Forgets the
 * operands and attributes, even if it fails. */
MLIR_CAPI_EXPORTED MlirLogicalResult nnBuilderAddOp(NNBuilder *builder,
                                                    MlirStringRef name,
                                                    intptr_t numResults,
                                                    MlirValue *results);

/** Writes the model so far, without what no output needs, as MLIR bytecode or
 * as text. */
MLIR_CAPI_EXPORTED MlirLogicalResult nnBuilderWrite(NNBuilder *builder,
                                                    bool asBytecode,
                                                    MlirStringCallback callback,
                                                    void *userData);

#ifdef __cplusplus
}
#endif

#endif /* NN_C_BUILDER_H */
