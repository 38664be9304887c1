//===- Indexing.h - The arithmetic of gathers, scatters and sorts ---------===//

#ifndef NN_CONVERSION_NNTOLINALG_INDEXING_H
#define NN_CONVERSION_NNTOLINALG_INDEXING_H

#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Support/Kit.h"

namespace mlir::nn {

/// A position in `[0, extent)`, where a negative `index` counts from the end.
Scalar resolveIndex(Kit &b, Scalar index, Extent extent);

Scalar applyUpdate(ScatterReduction reduction, Scalar old, Scalar update);

/// An integer of 32 or 64 bits that sorts as `x` does. NaN is the largest.
Scalar toSortKey(Kit &b, Scalar x, bool isUnsigned);

} // namespace mlir::nn

#endif // NN_CONVERSION_NNTOLINALG_INDEXING_H
